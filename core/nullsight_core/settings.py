"""The configuration of the server's processes: variables named NULLSIGHT_*, and logging."""

import logging
import os
from pathlib import Path

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from nullsight_core.schemas import validating

_SCHEMES = {"database_url": ("postgresql", "postgresql+psycopg", "sqlite"), "broker_url": ("redis", "rediss")}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NULLSIGHT_", env_ignore_empty=True, frozen=True)

    data: Path = Field(default_factory=lambda: Path.home() / ".nullsight")
    """Holds the stored arrays, and the database and the broker unless they have a URL."""
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    device: str | None = None
    """The workers' torch device. Without it, CUDA when there is one."""
    time_limit: float = Field(6 * 3600, gt=0)
    """Seconds after which a reconstruction returns the best that it has."""
    checkpoint_seconds: float = Field(30, gt=0)
    """Seconds between a training's checkpoints, which is about what a crash loses."""
    lease: float = Field(15, ge=2)
    """Seconds of silence after which a worker's job goes to another."""
    max_upload: int = Field(8 * 2**30, gt=0)
    """Bytes in one request."""
    alive_file: Path | None = None
    """A file that a healthy worker touches every few seconds."""

    @field_validator(*_SCHEMES)
    @classmethod
    def _supported(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        starts = tuple(f"{scheme}://" for scheme in _SCHEMES[str(info.field_name)])
        if url and not url.get_secret_value().startswith(starts):
            raise ValueError(f"must start with one of {', '.join(starts)}")
        return url

    def folder(self, name: str = "") -> Path:
        """A folder of the data directory, made on first use and closed to the machine's other users."""
        root = self.data.expanduser().resolve()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(mode=0o700, exist_ok=True)
        return root / name


def load_settings(data: Path | None = None) -> Settings:
    """Read the environment, then the files of the folder NULLSIGHT_SECRETS, each named as its variable."""
    with validating("settings"):
        settings = Settings(_secrets_dir=os.environ.get("NULLSIGHT_SECRETS") or None)
    return settings.model_copy(update={"data": data}) if data else settings


def start_logging() -> None:
    """Log what happens to jobs, and from libraries only what goes wrong."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    for package in ("nullsight_api", "nullsight_worker"):
        logging.getLogger(package).setLevel(logging.INFO)

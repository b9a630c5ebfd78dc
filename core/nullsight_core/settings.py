"""The configuration of the server's processes: variables named NULLSIGHT_*."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import ByteSize, Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from nullsight_core.schemas import validating

_SCHEMES = {
    "database_url": ("postgresql", "postgresql+psycopg", "sqlite"),
    "broker_url": ("redis", "rediss"),
    "storage_url": ("s3",),
}
_HOUR = 3600


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NULLSIGHT_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    data: Path = Field(default_factory=lambda: Path.home() / ".nullsight")
    """Holds the database, the broker and the stored arrays, unless they have a URL."""
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    storage_url: SecretStr | None = None
    """s3://BUCKET, or s3://BUCKET/PREFIX."""
    s3_endpoint: str | None = None
    """Without it, Amazon's."""
    s3_region: str = "us-east-1"
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None

    device: str | None = None
    """The workers' torch devices, with commas between them. Without it, every GPU, or else the processor."""
    training_share: float = Field(0.4, ge=0.05, le=0.85)
    """The part of a GPU's memory that is its training worker's."""
    memory: ByteSize | None = Field(None, gt=0)
    """What one reconstruction may use on its device."""
    checkpoint_seconds: float = Field(30, gt=0)
    """Seconds between a training's checkpoints, which is about what a crash loses."""
    lease: float = Field(15, ge=2)
    """Seconds of silence after which a worker's job goes to another."""

    time_limit: float = Field(6 * _HOUR, gt=0)
    """Seconds after which a reconstruction returns the best that it has."""
    max_training: float = Field(7 * 24 * _HOUR, gt=0)
    """The longest budget that a training may ask for, in seconds."""
    grace: float = Field(_HOUR, gt=0)
    """Seconds without progress, or past its time, after which a job is stuck."""
    max_upload: ByteSize = Field(ByteSize(16 * 2**30), gt=0)
    """Bytes in one request."""
    max_queued: int = Field(100_000, gt=0)
    """Jobs of one project that wait."""
    max_storage: ByteSize = Field(ByteSize(10 * 2**40), gt=0)
    """Bytes of one project's files, results and models."""

    log_format: Literal["text", "json"] = "text"
    alive_file: Path | None = None
    """A file that a healthy worker touches every few seconds."""

    @field_validator(*_SCHEMES)
    @classmethod
    def _supported(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        starts = tuple(f"{scheme}://" for scheme in _SCHEMES[str(info.field_name)])
        if url and not url.get_secret_value().startswith(starts):
            raise ValueError(f"must start with one of {', '.join(starts)}")
        return url

    @model_validator(mode="after")
    def _a_bucket_has_keys(self) -> Self:
        # Without keys, the S3 library would look for some on the network.
        if self.storage_url and not (self.s3_access_key and self.s3_secret_key):
            raise ValueError("storage_url needs s3_access_key and s3_secret_key")
        return self

    def folder(self, name: str = "") -> Path:
        """A folder of the data directory, made on first use and closed to the machine's other users."""
        root = self.data.expanduser().resolve()
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(mode=0o700, exist_ok=True)
        return root / name

    def for_child(self) -> dict[str, str]:
        """The environment in which a child process loads these same settings."""
        values = {name: value.get_secret_value() if isinstance(value, SecretStr) else value for name, value in self}
        values["data"] = self.folder()
        own = {f"NULLSIGHT_{name.upper()}": "" if value is None else str(value) for name, value in values.items()}
        return os.environ | own


def load_settings(data: Path | None = None) -> Settings:
    """Read the environment, then the files of the folder NULLSIGHT_SECRETS, each named as its variable."""
    with validating("settings"):
        settings = Settings(_secrets_dir=os.environ.get("NULLSIGHT_SECRETS") or None)
    return settings.model_copy(update={"data": data}) if data else settings

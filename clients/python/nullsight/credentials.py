"""The keys that `nullsight serve` has made for this user, each with the URL of its server."""

import json
import os
import tempfile
from pathlib import Path

from nullsight_core.schemas import InputError

DEFAULT_URL = "http://127.0.0.1:8000"


def credentials_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "nullsight", "keys.json")


def saved_keys() -> dict[str, str]:
    """A key for each URL, the latest last."""
    path = credentials_path()
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}); mend it or remove it") from None


def save_key(url: str, key: str) -> None:
    others = {known: value for known, value in saved_keys().items() if known != url}
    path = credentials_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # born with mode 0600
        json.dump(others | {url: key}, draft, indent=2)
    Path(draft.name).replace(path)


def find_server(url: str | None, key: str | None) -> tuple[str, str | None]:
    """Arguments win, then the environment, then what was saved. A saved key goes only to its own URL."""
    url = url or os.environ.get("NULLSIGHT_URL") or next(reversed(saved_keys()), DEFAULT_URL)
    url = url.rstrip("/")
    key = key or os.environ.get("NULLSIGHT_KEY") or saved_keys().get(url.replace("//localhost:", "//127.0.0.1:"))
    return url, key and key.strip()

"""Failures as one line and an exit status: 2 for input that the user can mend, 1 for the rest."""

import json
from typing import Any

import click


class Failure(click.ClickException):
    def __init__(self, message: object, exit_code: int = 1) -> None:
        super().__init__(" ".join(str(message).split()))
        self.exit_code = exit_code  # type: ignore[misc]


class PlainErrors(click.Group):
    """Shows a traceback only for a fault in nullsight itself."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if failure := _explain(error):
                raise failure from None
            raise


def _explain(error: Exception) -> Failure | None:
    from nullsight import NullsightError, RequestError
    from nullsight_core.schemas import InputError

    match error:
        case click.UsageError():
            return Failure(error.format_message(), 2)
        case InputError():
            return Failure(error, 2)
        case RequestError(status=int(status)) if 400 <= status < 500:
            return Failure(error, 2)
        case NullsightError() | OSError():
            return Failure(error)
        case MemoryError():
            return Failure("out of memory; try a smaller region or fewer frames")
        case ModuleNotFoundError(name=str(name)) if not name.startswith("nullsight"):
            return Failure(f"this needs {name}, from the server extra. Install it with: {_install_command()}", 2)
    return None


def _install_command() -> str:
    """Name the place that this copy came from, as pip recorded it (PEP 610)."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("nullsight").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return 'pip install ".[server]" (in a clone of nullsight)'
    url = origin["url"]
    if source := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # older pips want a host in a git URL
        url = f"{source['vcs']}+{url}@{source['commit_id']}"
    return f'pip install "nullsight[server] @ {url}"'

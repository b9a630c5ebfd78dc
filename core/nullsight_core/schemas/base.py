"""The base of every request model, and the one error that bad input raises."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError


class InputError(ValueError):
    """Input that the user can mend. The message is one line, and names the field and the cause."""


class Strict(BaseModel):
    """Immutable, with unknown fields and non-finite numbers refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def explain(errors: Iterable[Mapping[str, Any]], within: str = "") -> str:
    """Put pydantic's errors on one line, each after the path of its field."""
    lines = []
    for error in errors:
        path = ".".join(str(part) for part in (within, *error["loc"]) if part != "")
        cause = "unknown field" if error["type"] == "extra_forbidden" else error["msg"]
        cause = cause.removeprefix("Value error, ")
        lines.append(f"{path}: {cause}" if path else cause)
    return "; ".join(lines)


@contextmanager
def validating(within: str = "") -> Iterator[None]:
    """Turn a failed validation in the block into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        raise InputError(explain(error.errors(), within)) from None

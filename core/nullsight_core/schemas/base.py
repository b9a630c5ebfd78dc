"""The bases of every model, and the one error that bad input raises."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

_SHARED = ConfigDict(frozen=True, use_attribute_docstrings=True)
_CAUSES = {"extra_forbidden": "unknown field", "union_tag_not_found": 'needs a "kind", such as "blur"'}

_MAX_DEPTH = 200  # the JSON parser's own limit


class InputError(ValueError):
    """Input that the user can mend. The message is one line, and names the field and the cause."""


class Strict(BaseModel):
    """Immutable, with unknown fields and non-finite numbers refused."""

    model_config = _SHARED | ConfigDict(extra="forbid", allow_inf_nan=False)


class Record(BaseModel):
    """Unknown fields are kept, so that an older client reads a newer server's reply."""

    model_config = _SHARED | ConfigDict(extra="allow")


def parse_json(document: bytes, field: str) -> Any:
    try:
        return from_json(document.decode("utf-8-sig"))  # Windows editors put a byte-order mark first
    except UnicodeDecodeError:
        raise InputError(f"{field}: is not valid JSON, since it is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(f"{field}: is nested deeper than the limit of {_MAX_DEPTH} levels") from None
        raise InputError(f"{field}: is not valid JSON ({error})") from None


def explain(errors: Iterable[Mapping[str, Any]], within: str = "") -> str:
    """Put pydantic's errors on one line, each after the path of its field."""
    lines, previous = [], ()
    for error in errors:
        place = tuple(error["loc"])
        if error["type"] == "too_short" and previous and previous[: len(place)] == place:
            continue  # it is short only of the item that has just been refused
        previous, path = place, ".".join(str(part) for part in (within, *place) if part != "")
        cause = _CAUSES.get(error["type"], error["msg"]).removeprefix("Value error, ")
        lines.append(f"{path}: {cause}" if path else cause)
    return "; ".join(lines)


@contextmanager
def validating(within: str = "") -> Iterator[None]:
    """Turn a failed validation in the block into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        raise InputError(explain(error.errors(), within)) from None

"""What the service's requests and replies hold: files, stored operators and jobs."""

import re
from datetime import datetime
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, Field, field_validator

from nullsight_core.schemas.base import Strict
from nullsight_core.schemas.methods import Recipe
from nullsight_core.schemas.operators import Identity, OperatorSpec
from nullsight_core.schemas.report import Progress, Record

Status: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Part: TypeAlias = Literal["full", "range", "kernel"]
Item = TypeVar("Item")

FILE_ID = re.compile(r"file_[0-9a-f]{32}")
OPERATOR_ID = re.compile(r"op_[0-9a-f]{32}")


class ReconstructionRequest(Recipe):
    """A recipe, and what to apply it to."""

    measurement: str
    """The id of an uploaded file. In a form, the file itself."""
    operator: OperatorSpec | str = Identity()
    """A spec, or the name or id of a stored one."""
    reference: str | None = None
    """The clean signal, given as the measurement is. It is used for scores alone."""

    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.model_fields})


class OperatorRequest(Strict):
    """An operator to store. In JSON, the spec's own fields may stand in place of `spec`."""

    spec: OperatorSpec
    name: str | None = Field(None, min_length=1, max_length=200)

    @field_validator("name")
    @classmethod
    def _cannot_be_mistaken(cls, name: str | None) -> str | None:
        if name and (not name.isprintable() or name.lstrip().startswith("{") or OPERATOR_ID.fullmatch(name)):
            raise ValueError("must be printable text that looks like neither a spec nor an operator's id")
        return name


class FileInfo(Record):
    id: str
    name: str
    shape: tuple[int, ...]
    dtype: str
    axes: str | None
    """What the file's metadata says, if anything."""
    digest: str
    """SHA-256 of the decoded array."""
    created_at: datetime


class OperatorInfo(Record):
    id: str
    """A hash of the spec and its decoded arrays."""
    name: str
    """The id, if no name was given."""
    spec: dict[str, Any]
    """With a file's id in place of each array."""
    created_at: datetime


class Failure(Record):
    code: str
    message: str


class JobInfo(Record):
    id: str
    kind: str
    status: Status
    request: dict[str, Any]
    """The request as it runs: defaults filled in, and a file's id in place of each array."""
    progress: Progress | None = None
    error: Failure | None = None
    attempt: int = 0
    """How many times a worker has taken the job."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Page(BaseModel, Generic[Item]):
    """Part of a list, newest first. `next` is the `cursor` of the next page, and null on the last."""

    items: list[Item]
    next: int | None


class Problem(Record):
    """An error, as RFC 9457 lays it out."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str

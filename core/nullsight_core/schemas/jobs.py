"""What the service's requests and replies hold: files, stored operators, models and jobs."""

import re
from datetime import datetime
from typing import Annotated, Any, Final, Generic, Literal, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, Field, field_validator

from nullsight_core.schemas.base import Record, Strict
from nullsight_core.schemas.methods import Recipe
from nullsight_core.schemas.models import ModelCard
from nullsight_core.schemas.operators import Identity, OperatorSpec
from nullsight_core.schemas.report import Progress
from nullsight_core.schemas.training import Collection, TrainingRecipe

Status: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Kind: TypeAlias = Literal["reconstruction", "training"]
Part: TypeAlias = Literal["full", "range", "kernel"]
Item = TypeVar("Item")

# A kind of job is also the name of its queue.
RECONSTRUCTION: Final = "reconstruction"
TRAINING: Final = "training"
KINDS = (RECONSTRUCTION, TRAINING)
UNFINISHED = ("queued", "running")

FILE_ID = re.compile(r"file_[0-9a-f]{32}")
JOB_ID = re.compile(r"job_[0-9a-f]{32}")
OPERATOR_ID = re.compile(r"op_[0-9a-f]{32}")
MODEL_ID = re.compile(r"model_[0-9a-f]{32}")
NO_MODEL = "none"
MODEL_SUFFIX = ".safetensors"


def _only_a_name(name: str) -> str:
    if not name.isprintable() or "@" in name or "/" in name:
        raise ValueError("must be printable text without @ or /")
    if name == NO_MODEL or MODEL_ID.fullmatch(name) or name.lower().endswith(MODEL_SUFFIX):
        raise ValueError(f"must be neither {NO_MODEL!r}, nor like a model's id, nor like a file's name")
    return name


ModelName: TypeAlias = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_only_a_name)]


class ReconstructionRequest(Recipe):
    """A recipe, and what to apply it to."""

    measurement: str
    """The id of an uploaded file. In a form, the file itself."""
    operator: OperatorSpec | str = Identity()
    """A spec, or the name or id of a stored one."""
    reference: str | None = None
    """The clean signal, given as the measurement is. It is used for scores alone."""
    model: str | None = Field(None, min_length=1)
    """A stored model's id, name or "name@version", or "none". Left out, `pnp`, `moi` and `auto` take the newest
    model that fits."""

    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.model_fields})


class TrainingRequest(TrainingRecipe):
    """A recipe, and what to learn from. `groups` may stand in place of `collection`."""

    collection: Collection
    name: ModelName | None = None
    """The model becomes this name's next version. Left out, it is the method's name."""
    attach: tuple[str, ...] = ()
    """The ids of files that were uploaded for this job alone, and are deleted with it."""

    def recipe(self) -> TrainingRecipe:
        return TrainingRecipe(**{name: getattr(self, name) for name in TrainingRecipe.model_fields})


class AnalysisRequest(Strict):
    """Operators to analyse together."""

    operators: tuple[OperatorSpec | str, ...] = Field(min_length=1)
    """Specs, or the names or ids of stored ones."""
    shape: tuple[int, ...] | None = Field(None, min_length=1, max_length=3)
    """The signal's, without channels. Left out, it is the operators' own, or else a usual one."""
    dimension: int | None = None
    """k, the dimension of the set of signals."""


class OperatorRequest(Strict):
    """An operator to store. In JSON, the spec's own fields may stand in place of `spec`."""

    spec: OperatorSpec
    name: str | None = Field(None, min_length=1, max_length=200)

    @field_validator("name")
    @classmethod
    def _cannot_be_mistaken(cls, name: str | None) -> str | None:
        if name and (not name.isprintable() or name.lstrip().startswith("{") or OPERATOR_ID.fullmatch(name)):
            raise ValueError("must be printable text that looks like neither a spec nor an operator's id")
        if name and name.endswith(("/models", "/analysis")):
            raise ValueError("must not end in /models or /analysis, which are routes of every operator")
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
    size: int = 0
    """Bytes of the decoded array, which count against the project's storage."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """What the file says of its `spacing`, its values' `unit`, its `affine`, and its FITS `cards`."""
    created_at: datetime


class OperatorInfo(Record):
    id: str
    """A hash of the spec and its decoded arrays."""
    name: str
    """The id, if no name was given."""
    spec: dict[str, Any]
    """With a file's id in place of each array."""
    created_at: datetime


class ModelInfo(Record):
    id: str
    name: str
    version: int
    """From 1 for each name. A deleted version's number is not given again."""
    method: str
    size: int
    """Bytes in its safetensors file."""
    digest: str
    """SHA-256 of that file."""
    job: str | None
    """The training that made it; null if it was uploaded."""
    card: ModelCard
    created_at: datetime


class Failure(Record):
    code: str
    message: str


class JobInfo(Record):
    id: str
    kind: str
    status: Status
    request: dict[str, Any]
    """The request as it runs: defaults filled in, and a file's id in place of each array. A training's is its
    recipe and its model's name."""
    model: str | None = None
    """The id of the model that a reconstruction uses, or that a training has made."""
    progress: Progress | None = None
    error: Failure | None = None
    attempt: int = 0
    """How many times a worker has taken the job."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED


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

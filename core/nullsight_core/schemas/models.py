"""What a trained model says of itself."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nullsight_core.schemas.base import Record, Strict
from nullsight_core.schemas.report import CurvePoint, Finding
from nullsight_core.schemas.training import TrainedMethod

Side = Annotated[int, Field(ge=1, le=2**28)]


class Architecture(Strict):
    """Enough to build the network that the weights belong to."""

    kind: Literal["unrolled", "passing", "residual", "denoiser", "dncnn", "filters", "patches", "atoms"]
    channels: Side
    """A complex channel counts as two."""
    is_complex: bool
    dimensions: int = Field(ge=1, le=3)
    signal_shape: tuple[Side, ...] | None = Field(None, max_length=3)
    """Set if the model takes signals of this size only."""
    width: Side
    """Features in a layer, or the number of atoms."""
    stages: int = Field(1, ge=1, le=32)
    support: tuple[Side, ...] = Field((), max_length=3)
    """The size of an atom, or of the grid that a model of whole signals works on."""


class ModelCard(Record):
    format: Literal[1] = 1
    method: TrainedMethod
    architecture: Architecture
    operators: list[str]
    """A hash of each operator that it was trained through, without noise and background."""
    recipe: dict[str, Any]
    measurements: int
    sigma: float
    """The noise level that training assumed, in the measurements' units."""
    relative_sigma: float = Field(0, ge=0)
    """The same, over a measurement's own deviation."""
    steps: int
    seconds: float
    curve: list[CurvePoint]
    findings: list[Finding]
    versions: dict[str, str]

"""The report of a reconstruction, the same from every interface."""

from typing import Any, Literal

from pydantic import Field

from nullsight_core.schemas.base import Record


class Scores(Record):
    """Decibels in the whole space, and in the operator's range and kernel; null for an empty subspace."""

    full: float | None
    range: float | None
    kernel: float | None


class Psnr(Scores):
    peak: float


class NoiseLevel(Record):
    """A sample's variance is sigma² + gain · (signal − origin), and never less than sigma²."""

    sigma: float
    estimated: bool
    gain: float = 0.0
    origin: float = 0.0
    correlation: float = 0.0
    """Between neighbouring samples, along the axis where it is strongest."""


class Spectra(Record):
    """Mean power on rings of equal frequency, in cycles per pixel."""

    frequency: list[float]
    measurement: list[float]
    reconstruction: list[float]
    reference: list[float] | None
    transfer: list[float]
    """The operator's power gain."""


class Finding(Record):
    code: str
    message: str


class Provenance(Record):
    inputs: dict[str, str]
    """SHA-256 of each decoded input."""
    operator: dict[str, Any]
    """The spec, with a hash in place of each array."""
    recipe: dict[str, Any]
    seed: int
    versions: dict[str, str]


class Report(Record):
    method: str
    parameters: dict[str, Any]
    noise: NoiseLevel
    calibration: dict[str, Any] = Field(default_factory=dict)
    """What was found for the spec's "estimate" fields: `background`, `center` and `coil_calibration`."""
    tiles: int = 1
    """How many overlapping pieces each item was solved in."""
    axes: str
    """The axes of the result."""
    psnr: Psnr | None
    snr: Scores | None
    ssim: float | None
    heldout_psnr: float | None
    """How well samples left out of the fit were predicted. It is not the image's PSNR."""
    measured_fraction: float
    range_cutoff: float
    """The gain, relative to the largest, below which a direction counts as the operator's kernel."""
    spectra: Spectra
    findings: list[Finding]
    stop_reason: Literal["converged", "iterations", "deadline"]
    iterations: int
    seconds: float
    device: str
    provenance: Provenance

    def as_file(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


class CurvePoint(Record):
    step: int
    seconds: float
    loss: float
    """The mean since the point before."""
    validation: float | None
    """The estimated error on measurements that training does not see, over their variance."""


class Progress(Record):
    stage: str
    fraction: float = Field(ge=0, le=1)
    iteration: int
    curve: list[CurvePoint] | None = None
    """A training's losses so far."""

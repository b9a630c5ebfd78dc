"""Operator specs: what the instrument did to the signal."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, WithJsonSchema, model_validator

from nullsight_core.schemas.arrays import Array, ArrayField
from nullsight_core.schemas.base import Strict, parse_json, validating


def _listed(value: object) -> object:
    return [value] if np.isscalar(value) else value


def _one_or_each(number: str) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": number}, {"type": "array", "items": {"type": number}}]})


_PER_AXIS = Field(min_length=1, max_length=3)
Widths: TypeAlias = Annotated[
    tuple[Annotated[float, Field(ge=0, le=100)], ...],
    _PER_AXIS,
    BeforeValidator(_listed),
    _one_or_each("number"),
]
Lengths: TypeAlias = Annotated[
    tuple[Annotated[float, Field(gt=0)], ...], _PER_AXIS, BeforeValidator(_listed), _one_or_each("number")
]
Sizes: TypeAlias = Annotated[
    tuple[Annotated[int, Field(ge=1)], ...], _PER_AXIS, BeforeValidator(_listed), _one_or_each("integer")
]


class Noise(Strict):
    """Noise of a known level, with the variance sigma² + gain · signal."""

    sigma: float = Field(ge=0)
    """Standard deviation in the measurement's units; of each part, if it is complex."""
    gain: float = Field(0.0, ge=0)
    """The measurement's units per photon. The signal is counted from the background."""


class Spec(Strict):
    """What every kind of operator takes."""

    noise: Noise | Literal["estimate"] = "estimate"
    background: float | Literal["estimate"] = 0.0
    """A constant in every sample. A number is subtracted. An estimate is the result's floor, and stays in it."""

    def map_arrays(self, change: Callable[[str, Array | str], Array | str]) -> Self:
        """Copy the spec with `change(field name, value)` in place of each array field."""
        update: dict[str, Any] = {}
        for name, value in self:
            is_keyword = name == "coil_maps" and isinstance(value, str) and value == "estimate"
            if name in ARRAY_FIELDS and value is not None and not is_keyword:
                update[name] = change(name, value)
            elif name == "steps":
                update[name] = tuple(step.map_arrays(change) for step in value)
        return self.model_copy(update=update)


ARRAY_FIELDS = frozenset({"mask", "kernel", "matrix", "coil_maps", "angles", "flats", "darks"})


class Identity(Spec):
    """Nothing but noise."""

    kind: Literal["identity"] = "identity"


class Mask(Spec):
    """Some samples are missing."""

    kind: Literal["mask"] = "mask"
    mask: ArrayField | None = None
    """Non-zero where observed. Without it, the measurement's NaNs are the holes."""


class Filtering(Spec):
    """An operator that convolves, with a kernel or a Gaussian."""

    kernel: ArrayField | None = None
    """Its origin is at index n // 2, and it is divided by its sum."""
    sigma: Widths | None = None
    """A Gaussian's standard deviation in pixels of the signal: one number, or one for each spatial axis."""
    kernel_center: Literal["peak", "centroid"] | Annotated[tuple[int, ...], _PER_AXIS] | None = None
    """The kernel's origin, if it is not at n // 2: found from the kernel, or an index for each of its axes."""
    kernel_background: float | Literal["estimate"] = 0.0
    """A pedestal under a measured kernel. It is subtracted, and what is only noise is dropped."""
    kernel_pixel_size: Lengths | None = None
    """The kernel's sample spacing, in the units of `pixel_size`: one number, or one for each axis."""
    pixel_size: Lengths | None = None
    """The signal's sample spacing. The kernel is resampled to it."""

    @model_validator(mode="after")
    def _one_kernel(self) -> Self:
        if self.kernel is not None and self.sigma is not None:
            raise ValueError("give kernel or sigma, not both")
        if (self.kernel_pixel_size is None) != (self.pixel_size is None):
            raise ValueError("give both kernel_pixel_size and pixel_size, or neither")
        if self.kernel is None and (self.kernel_center or self.kernel_background or self.pixel_size):
            raise ValueError("kernel_center, kernel_background and the pixel sizes need a kernel")
        return self


class Blur(Filtering):
    """Convolution in one to three dimensions."""

    kind: Literal["blur"] = "blur"
    boundary: Literal["unknown", "periodic", "zero", "full"] = "unknown"
    """What lies outside the frame. With "full" the measurement is larger than the signal."""

    @model_validator(mode="after")
    def _not_neither(self) -> Self:
        if self.kernel is None and self.sigma is None:
            raise ValueError("give kernel or sigma")
        return self


class Downsample(Filtering):
    """One sample for each block of the signal: its average, unless a kernel or sigma is given."""

    kind: Literal["downsample"] = "downsample"
    factor: Sizes
    """The side of a block: one number, or one for each spatial axis."""


class Matrix(Spec):
    """Any dense real matrix, applied to the signal flattened in row-major order."""

    kind: Literal["matrix"] = "matrix"
    matrix: ArrayField
    """A row for each measurement."""
    signal_shape: Sizes | None = None
    """Without it the signal is a vector."""


class Mri(Spec):
    """Cartesian k-space: the centred, orthonormal FFT of a complex image, as each coil sees it."""

    kind: Literal["mri"] = "mri"
    mask: ArrayField | None = None
    """Non-zero where sampled. Without it, every sample that is not exactly zero or NaN was."""
    coil_maps: ArrayField | None = None
    """Each coil's sensitivity, in the measurement's shape, or "estimate" to find them by ESPIRiT."""
    coil_axis: int | None = None
    """The measurement's axis of coils, if it is not the one called C. Alone, it implies "estimate"."""

    @property
    def has_coils(self) -> bool:
        return self.coil_maps is not None or self.coil_axis is not None


class Radon(Spec):
    """Parallel-beam tomography, with the angles on the first axis and the detector on the last."""

    kind: Literal["radon"] = "radon"
    angles: ArrayField
    """One for each projection."""
    angle_unit: Literal["deg", "rad"] = "deg"
    center: float | Literal["estimate"] | None = None
    """The detector column, counted from 0, of the axis of rotation. Without it, n // 2."""
    flats: ArrayField | None = None
    """Frames without the sample. With them the measurement is raw counts, and its logarithm is taken."""
    darks: ArrayField | None = None
    """Frames without the beam."""

    @model_validator(mode="after")
    def _darks_need_flats(self) -> Self:
        if self.darks is not None and self.flats is None:
            raise ValueError("darks need flats")
        return self


_Single: TypeAlias = Identity | Mask | Blur | Downsample | Matrix | Mri | Radon
Step: TypeAlias = Annotated[_Single, Field(discriminator="kind")]


class Chain(Spec):
    """Operators applied one after the other, the first to the signal."""

    kind: Literal["chain"] = "chain"
    steps: tuple[Step, ...] = Field(min_length=1, max_length=8)

    @model_validator(mode="after")
    def _only_the_chain_has_noise(self) -> Self:
        if any(step.noise != "estimate" or step.background for step in self.steps):
            raise ValueError("noise and background belong to the chain, not to one of its steps")
        return self


OperatorSpec: TypeAlias = Annotated[_Single | Chain, Field(discriminator="kind")]
_ADAPTER: TypeAdapter[OperatorSpec] = TypeAdapter(OperatorSpec)


def parse_operator(spec: object) -> OperatorSpec:
    """Validate a spec given as a model, a dict or the bytes of a JSON document."""
    with validating("operator"):
        return _ADAPTER.validate_python(parse_json(spec, "operator") if isinstance(spec, bytes) else spec)

"""One file of a collection in memory: its items at unit scale, and windows of them as batches."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, Part, digest, stages
from nullsight_core.schemas import Array, Noise
from nullsight_solvers.batches import Batch
from nullsight_solvers.grids import Shape
from nullsight_solvers.operators import as_tensor, build_operator
from nullsight_solvers.prepare import noise_level, split_complex, unit_gain

# Items of a file whose noise is measured, at some milliseconds each. The others get their median.
_MOST_MEASURED = 64
_HOST = torch.device("cpu")


@dataclass(frozen=True)
class Shelf:
    """Tensors are on the host, as (item, channel, *spatial)."""

    geometry: Geometry
    family: str
    """The same for files whose operators differ only in their holes, and which can share a batch."""
    y: Tensor
    observed: Tensor
    sigma: Tensor
    zero: Tensor
    """The signal that is zero in the input's units."""
    reference: Tensor | None
    is_complex: bool
    noise: float
    """The typical level, in the measurement's units."""

    @property
    def size(self) -> int:
        return self.y.numel() + (0 if self.reference is None else self.reference.numel())

    def window(self, side: int) -> Shape:
        """The piece of a measurement that shows about `side` pixels; all of it if every sample sees everything."""
        measured = self.geometry.measured.spatial
        match self.geometry.stages:
            case ():
                return tuple(min(side, size) for size in measured)
            case (stages.Filter() as blur,) if blur.boundary != "full":
                sizes = zip(measured, blur.kernel.shape, blur.factor, strict=True)
                return tuple(min((side + reach) // factor, size) for size, reach, factor in sizes)
        return measured

    def geometry_of(self, window: Shape) -> Geometry:
        """Whatever the boundary of the whole, the scene goes on outside a window."""
        whole = self.geometry
        if window == whole.measured.spatial:
            return whole
        inner = tuple(replace(stage, boundary="unknown") for stage in whole.stages if isinstance(stage, stages.Filter))
        shapes = (*(stage.signal_shape(window) for stage in inner), window)
        measured, signal = whole.measured.with_spatial(window), whole.signal.with_spatial(shapes[0])
        return replace(whole, stages=inner, shapes=shapes, measured=measured, signal=signal)

    def cut(self, item: int, window: Shape, place: Array) -> tuple[Tensor, ...]:
        """y, observed, σ, zero and any reference, in a window whose place is a number in [0, 1) for each axis."""
        whole = self.y.shape[2:]
        starts = [int(share * (size - side + 1)) for share, size, side in zip(place, whole, window, strict=False)]
        region = tuple(slice(start, start + side) for start, side in zip(starts, window, strict=True))
        pieces = (self.y[item][:, *region], self.observed[item][:, *region], self.sigma[item], self.zero[item])
        if self.reference is None:
            return pieces
        if window == whole:
            return (*pieces, self.reference[item])
        finer = (signal // size for signal, size in zip(self.reference.shape[2:], whole, strict=True))
        region = tuple(slice(part.start * f, part.stop * f) for part, f in zip(region, finer, strict=True))
        return (*pieces, self.reference[item][:, *region])


def load(part: Part, with_reference: bool) -> Shelf:
    problem = part.problem(with_reference)
    is_complex = np.iscomplexobj(problem.measurement)
    geometry, gain = unit_gain(problem.geometry)
    size = float(np.abs(problem.measurement).max()) or 1.0  # squares of raw values may not fit float32
    y = _channels(problem.measurement / size)
    observed = as_tensor(problem.observed.repeat(1 + is_complex, 1), _HOST)
    operator, _ = build_operator(geometry, torch.ones_like(observed[0]))
    batch, offset, scale = Batch(
        operator, y, observed, torch.ones_like(y.flatten(1)[:, 0]), geometry.is_image
    ).normalised()
    noise = part.spec.noise
    sigma = batch.sigma * noise.sigma / size if isinstance(noise, Noise) else _noise_levels(geometry, batch)
    reference = None
    if problem.reference is not None:
        reference = (_channels(problem.reference.astype(problem.measurement.dtype) * (gain / size)) - offset) / scale
    typical = float((sigma / batch.sigma).median()) * size
    return Shelf(
        geometry,
        _family(geometry),
        batch.y,
        observed.bool(),
        sigma.clamp_max(10),
        -offset / scale,
        reference,
        is_complex,
        typical,
    )


def _noise_levels(geometry: Geometry, batch: Batch) -> Tensor:
    """`batch.sigma` is one in the file's units."""
    pairs = zip(batch.y[:_MOST_MEASURED], batch.observed, strict=False)
    measured = torch.tensor([noise_level(geometry, y, observed) for y, observed in pairs], device=_HOST)
    typical = (measured / batch.sigma[:_MOST_MEASURED]).median()
    return torch.cat([measured, typical * batch.sigma[_MOST_MEASURED:]])


def _channels(packed: Array) -> Tensor:
    planes = split_complex(packed.reshape(prod(packed.shape[:2]), *packed.shape[2:]))
    return as_tensor(planes, _HOST).unflatten(0, (len(packed), -1))


def _family(geometry: Geometry) -> str:
    fields = (value for stage in geometry.stages for value in (type(stage).__name__, *vars(stage).values()))
    return " ".join(digest(value) if isinstance(value, np.ndarray) else str(value) for value in fields)

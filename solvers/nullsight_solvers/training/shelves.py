"""One file of a collection in memory: its items at unit scale, and windows of them."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, Part, calibrate, digest, stages
from nullsight_core.schemas import Array, Noise
from nullsight_solvers.batches import Batch
from nullsight_solvers.complexes import split_complex
from nullsight_solvers.grain import noise_levels
from nullsight_solvers.grids import HOST, Shape
from nullsight_solvers.operators import as_tensor, build_operator
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.strips import readout_axis
from nullsight_solvers.units import unit_gain


@dataclass(frozen=True)
class Shelf:
    """Tensors are on the host, as (item, channel, *spatial)."""

    geometry: Geometry
    families: Array
    """A name for each item's operator without its holes. Items of one name can share a batch."""
    y: Tensor
    observed: Tensor
    sigma: Tensor
    zero: Tensor
    """The signal that is zero in the input's units."""
    reference: Tensor | None
    is_complex: bool
    readout: int | None
    """An axis along which k-space is always complete, and which can so be cut like a picture's."""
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
        return tuple(min(side, size) if axis == self.readout else size for axis, size in enumerate(measured))

    def geometry_of(self, item: int, window: Shape) -> Geometry:
        """Whatever the boundary of the whole, the scene goes on outside a window."""
        whole = self.geometry.for_item(item)
        if window == whole.measured.spatial:
            return whole
        inner = tuple(replace(s, boundary="unknown") if isinstance(s, stages.Filter) else s for s in whole.stages)
        shapes = (*(stage.signal_shape(window) for stage in inner), window)
        measured, signal = whole.measured.with_spatial(window), whole.signal.with_spatial(shapes[0])
        return replace(whole, stages=inner, shapes=shapes, measured=measured, signal=signal)

    def cut(self, item: int, window: Shape, place: Array) -> tuple[Tensor, ...]:
        """y, observed, σ, zero and any reference, in a window placed by a number in [0, 1) for each axis."""
        y, observed, whole = self.y[item], self.observed[item], self.y.shape[2:]
        reference = [] if self.reference is None else [self.reference[item]]
        if window != whole:
            starts = [int(share * (size - side + 1)) for share, size, side in zip(place, whole, window, strict=True)]
            region = tuple(slice(start, start + side) for start, side in zip(starts, window, strict=True))
            observed = observed[:, *region]
            if self.readout is None:
                y = y[:, *region]
            else:
                strip = Fourier(y.shape, HOST).adjoint(y)[:, *region]
                y = Fourier(strip.shape, HOST).forward(strip) * observed
            factors = (signal // size for signal, size in zip(self.geometry.signal.spatial, whole, strict=True))
            finer = tuple(slice(part.start * f, part.stop * f) for part, f in zip(region, factors, strict=True))
            reference = [clean[:, *finer] for clean in reference]
        return (y, observed, self.sigma[item], self.zero[item], *reference)


def load(part: Part, with_reference: bool) -> Shelf:
    problem = calibrate(part.problem(with_reference))
    is_complex = np.iscomplexobj(problem.measurement)
    geometry, gain = unit_gain(problem.geometry)
    size = float(np.abs(problem.measurement).max()) or 1.0  # squares of raw values may not fit float32
    observed = as_tensor(problem.observed.repeat(1 + is_complex, 1), HOST)
    operator, _ = build_operator(geometry.for_item(0), torch.ones_like(observed[0]))
    y = _channels(problem.measurement / size)
    batch, offset, scale = Batch(operator, y, observed, y.new_ones(len(y)), geometry.is_image).normalised()
    noise = part.spec.noise
    if isinstance(noise, Noise) and not noise.gain:
        sigma = batch.sigma * noise.sigma / size
    else:
        sigma = noise_levels(geometry, batch)
    reference = None
    if problem.reference is not None:
        reference = (_channels(problem.reference.astype(problem.measurement.dtype) * (gain / size)) - offset) / scale
    return Shelf(
        geometry=geometry,
        families=_families(geometry, len(y)),
        y=batch.y,
        observed=observed.bool(),
        sigma=sigma.clamp_max(10),
        zero=-offset / scale,
        reference=reference,
        is_complex=is_complex,
        readout=None if geometry.coils else readout_axis(problem),
        noise=float((sigma / batch.sigma).median()) * size,
    )


def _channels(packed: Array) -> Tensor:
    planes = split_complex(packed.reshape(prod(packed.shape[:2]), *packed.shape[2:]))
    return as_tensor(planes, HOST).unflatten(0, (len(packed), -1))


def _families(geometry: Geometry, items: int) -> Array:
    """Only estimated coil maps differ from one item of a file to the next."""

    def name(own: Geometry) -> int:
        fields = (value for stage in own.stages for value in (type(stage).__name__, *vars(stage).values()))
        return int(digest(np.array([digest(v) if isinstance(v, np.ndarray) else str(v) for v in fields], str))[:15], 16)

    return np.resize([name(geometry.for_item(item)) for item in range(items if geometry.coils else 1)], items)

"""From a spec to its stages."""

from dataclasses import replace
from functools import reduce
from math import ceil, prod
from typing import TypeVar, assert_never

import numpy as np

from nullsight_core.problem import psf
from nullsight_core.problem.arrays import finite_reals, numbers, read_angles, read_kernel, read_mask, unit_sum
from nullsight_core.problem.axes import Shape
from nullsight_core.problem.stages import Coils, Dense, Filter, Fourier, Keep, Rays, Stage
from nullsight_core.schemas import (
    Array,
    Blur,
    Chain,
    Downsample,
    Identity,
    InputError,
    Mask,
    Matrix,
    Mri,
    OperatorSpec,
    Radon,
)
from nullsight_core.schemas.operators import Step

_T = TypeVar("_T")

# A Gaussian is cut this many standard deviations out, as in SciPy.
_GAUSSIAN_REACH = 4
# No grid or kernel may have more samples: a small request could otherwise ask for any amount of memory.
MAX_SAMPLES = 2**28


def steps_of(spec: OperatorSpec) -> tuple[Step, ...]:
    return spec.steps if isinstance(spec, Chain) else (spec,)


def check_operator(spec: OperatorSpec) -> None:
    """Raise `InputError` for whatever is wrong with a resolved spec, whatever the measurement."""
    plan(spec, signal_dimensions(spec) or 2)


def signal_dimensions(spec: OperatorSpec) -> int | None:
    """How many spatial dimensions the spec gives its signal, if it says. Masks do not: they may span channels."""
    counts = [0]
    for step in steps_of(spec):
        if isinstance(step, Matrix):
            return len(step.signal_shape or (1,))
        if isinstance(step, Radon):
            return 2
        if isinstance(step, Blur | Downsample):
            lists = (step.sigma or (), step.factor if isinstance(step, Downsample) else ())
            counts += [len(values) for values in lists if len(values) > 1]
            if step.kernel is not None:
                shape = read_kernel(step.kernel).shape
                counts.append(max(sum(size > 1 for size in shape), min(len(shape), 2)))
    return max(counts) or None


def plan(spec: OperatorSpec, dimensions: int) -> list[Stage]:
    """The stages of a spec on a signal of so many spatial dimensions, the first acting on the signal."""
    stages: list[Stage] = []
    for stage in (stage for step in steps_of(spec) for stage in _stages(step, dimensions)):
        if not isinstance(stage, Keep) and any(isinstance(done, Dense | Fourier | Rays) for done in stages):
            raise InputError("operator.steps: only a mask can follow a matrix, mri or radon step")
        last = stages[-1] if stages else None
        if isinstance(stage, Filter) and isinstance(last, Filter) and stage.boundary == last.boundary == "unknown":
            check_size(last.reach(stage.kernel.shape))
            stages[-1] = last.then(stage)
        elif isinstance(stage, Filter) and stage.looks_outside and any(isinstance(s, Filter) for s in stages):
            raise InputError(
                "operator.steps: a kernel with an unknown boundary cannot follow a mask or a known boundary "
                "that comes after another blur or downsample; give it a boundary too"
            )
        else:
            stages.append(stage)
    return stages


def check_size(shape: Shape) -> None:
    if prod(shape) > MAX_SAMPLES:
        raise InputError(f"operator: needs a grid of shape {shape}, past the limit of {MAX_SAMPLES} samples")


def _stages(step: Step, dimensions: int) -> list[Stage]:
    match step:
        case Blur():
            return [_filter(step, (1,) * dimensions)]
        case Downsample():
            return [_filter(step, _each(step.factor, dimensions, "factor"))]
        case Matrix():
            return [_dense(step)]
        case Radon():
            for field in ("flats", "darks"):
                if getattr(step, field) is not None:
                    finite_reals(getattr(step, field), f"operator.{field}")
            return [Rays(read_angles(step.angles, step.angle_unit), step.center)]
        case Mask() | Mri():
            transform: list[Stage] = [*_coils(step), Fourier()] if isinstance(step, Mri) else []
            return transform if step.mask is None else [*transform, Keep(read_mask(step.mask))]
        case Identity():
            return []
    assert_never(step)


def _coils(step: Mri) -> list[Coils]:
    """The maps are as they were given; the geometry packs them."""
    if step.coil_maps is None or (isinstance(step.coil_maps, str) and step.coil_maps == "estimate"):
        return [Coils(None)] if step.has_coils else []
    maps = numbers(step.coil_maps, "operator.coil_maps")
    if not np.isfinite(maps).all() or not maps.any():
        raise InputError("operator.coil_maps: must be finite, and not zero everywhere")
    return [Coils(maps)]


def _dense(step: Matrix) -> Dense:
    matrix = finite_reals(step.matrix, "operator.matrix")
    if matrix.ndim != 2:
        raise InputError(f"operator.matrix: must have two dimensions, not shape {matrix.shape}")
    if not matrix.any():
        raise InputError("operator.matrix: is zero everywhere")
    shape = step.signal_shape or matrix.shape[1:]
    if prod(shape) != matrix.shape[1]:
        raise InputError(f"operator.signal_shape: {shape} does not match the matrix's {matrix.shape[1]} columns")
    return Dense(matrix, shape)


def _filter(step: Blur | Downsample, factor: Shape) -> Filter:
    if step.kernel is not None:
        kernel, centre = _measured_kernel(step, len(factor))
    else:
        check_size(factor)
        sigmas = _each(step.sigma or (None,), len(factor), "sigma")
        lines = [_line(sigma, block) for sigma, block in zip(sigmas, factor, strict=True)]
        check_size(tuple(map(len, lines)))
        kernel = reduce(np.multiply.outer, lines)
        centre = np.array(kernel.shape) // 2
    # A sample sits at the middle of its block, or just before it when the block is even.
    origin = centre + (np.array(factor) - 1) // 2
    # Zeros stretch a kernel that is narrower than a block, so that the grid covers the frame.
    before = np.maximum(np.array(factor) - 1 - origin, 0)
    after = np.maximum(origin + 1 - kernel.shape, 0)
    check_size(tuple((before + after + kernel.shape).tolist()))
    kernel = np.pad(kernel, np.stack([before, after], 1))
    result = Filter(kernel, tuple((origin + before).tolist()), factor, "unknown")
    return replace(result, boundary=step.boundary) if isinstance(step, Blur) else result


def _measured_kernel(step: Blur | Downsample, dimensions: int) -> tuple[Array, Array]:
    """The kernel on the signal's pixels with a sum of one, and the index of its origin."""
    given = read_kernel(step.kernel)
    axes = _kernel_axes(given.shape, dimensions)
    kernel = given.reshape([1] * (dimensions - len(axes)) + [given.shape[axis] for axis in axes])
    if step.kernel_background:
        kernel = psf.without_pedestal(kernel, step.kernel_background)
    kernel = unit_sum(kernel)
    if isinstance(index := step.kernel_center, tuple):
        if len(index) != given.ndim or not all(0 <= at < size for at, size in zip(index, given.shape, strict=True)):
            raise InputError(f"operator.kernel_center: {list(index)} is no index of a kernel of shape {given.shape}")
        centre = np.array([0] * (dimensions - len(axes)) + [index[axis] for axis in axes])
    else:
        centre = psf.find_centre(kernel, index)
    if step.pixel_size and step.kernel_pixel_size:
        ours, its = (_each(getattr(step, name), dimensions, name) for name in ("pixel_size", "kernel_pixel_size"))
        kernel, centre = psf.resample(kernel, centre, np.divide(ours, its))
    if step.kernel_background and not (isinstance(step, Blur) and step.boundary == "full"):
        kernel, centre = psf.trim(kernel, centre)
    return kernel, centre


def _line(sigma: float | None, block: int) -> Array:
    """A Gaussian, or without one a box, centred on a block."""
    if sigma is None:
        return np.full(block, 1 / block)
    size = 2 * ceil(_GAUSSIAN_REACH * sigma - 0.5) + 2 - block % 2
    distance = (np.arange(size) - (size - 1) / 2) ** 2
    line = np.exp(-0.5 * (distance - distance.min()) / max(sigma, 1e-3) ** 2)
    return line / line.sum()


def _each(values: tuple[_T, ...], dimensions: int, field: str) -> tuple[_T, ...]:
    if len(values) not in (1, dimensions):
        raise InputError(f"operator.{field}: has {len(values)} values for {dimensions} spatial axes")
    return values * (dimensions // len(values))


def _kernel_axes(shape: Shape, dimensions: int) -> list[int]:
    """Those that act on the signal. A kernel with fewer axes than the signal acts along its last ones."""
    spare = [axis for axis, size in enumerate(shape) if size == 1][: max(len(shape) - dimensions, 0)]
    if len(shape) - len(spare) > dimensions:
        raise InputError(f"operator.kernel: shape {shape} has more than the signal's {dimensions} spatial axes")
    return [axis for axis in range(len(shape)) if axis not in spare]

"""From a spec to its stages."""

from dataclasses import replace
from functools import reduce
from math import ceil, prod
from typing import TypeVar

import numpy as np

from nullsight_core.problem.arrays import finite_reals, read_kernel, read_mask
from nullsight_core.problem.axes import Shape
from nullsight_core.problem.stages import Dense, Filter, Fourier, Keep, Stage
from nullsight_core.schemas import Array, Blur, Chain, Downsample, InputError, Mask, Matrix, Mri, OperatorSpec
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
        if not isinstance(stage, Keep) and any(isinstance(done, Dense | Fourier) for done in stages):
            raise InputError("operator.steps: only a mask can follow a matrix or mri step")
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
        case Mask() | Mri():
            transform: list[Stage] = [Fourier()] if isinstance(step, Mri) else []
            return transform if step.mask is None else [*transform, Keep(read_mask(step.mask))]
    return []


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
        kernel = _with_dimensions(read_kernel(step.kernel), len(factor))
    else:
        check_size(factor)
        sigmas = _each(step.sigma or (None,), len(factor), "sigma")
        lines = [_line(sigma, block) for sigma, block in zip(sigmas, factor, strict=True)]
        check_size(tuple(map(len, lines)))
        kernel = reduce(np.multiply.outer, lines)
    # A sample sits at the middle of its block, or just before it when the block is even.
    origin = np.array(kernel.shape) // 2 + (np.array(factor) - 1) // 2
    # Zeros stretch a kernel that is narrower than a block, so that the grid covers the frame.
    before = np.maximum(np.array(factor) - 1 - origin, 0)
    after = np.maximum(origin + 1 - kernel.shape, 0)
    check_size(tuple((before + after + kernel.shape).tolist()))
    kernel = np.pad(kernel, np.stack([before, after], 1))
    result = Filter(kernel, tuple((origin + before).tolist()), factor, "unknown")
    return replace(result, boundary=step.boundary) if isinstance(step, Blur) else result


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


def _with_dimensions(kernel: Array, dimensions: int) -> Array:
    """A kernel with fewer axes than the signal acts along its last ones."""
    shape = list(kernel.shape)
    while len(shape) > dimensions and 1 in shape:
        shape.remove(1)
    if len(shape) > dimensions:
        raise InputError(f"operator.kernel: shape {kernel.shape} has more than the signal's {dimensions} spatial axes")
    return kernel.reshape([1] * (dimensions - len(shape)) + shape)

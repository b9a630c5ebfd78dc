"""The things that an instrument can do to a signal. Every spec is a sequence of them."""

from dataclasses import dataclass
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from nullsight_core.problem.axes import Shape
from nullsight_core.schemas import Array, InputError


@dataclass(frozen=True)
class Filter:
    """Convolve, then keep one sample in `factor`: y[i] = Σⱼ kernel[j] · x[factor·i + origin − j]."""

    kernel: Array
    origin: Shape
    factor: Shape
    boundary: Literal["unknown", "periodic", "zero", "full"]

    @property
    def margin(self) -> Shape:
        """How many pixels before the frame the first sample sees, on each axis."""
        return tuple(size - 1 - origin for size, origin in zip(self.kernel.shape, self.origin, strict=True))

    @property
    def looks_outside(self) -> bool:
        return self.boundary == "unknown" and self.kernel.shape != self.factor

    def radius(self, axis: int, share: float) -> int:
        """How far from the origin, along an axis, so much of the kernel lies."""
        profile = np.abs(self.kernel).swapaxes(0, axis).reshape(self.kernel.shape[axis], -1).sum(1)
        within = np.bincount(np.abs(np.arange(len(profile)) - self.origin[axis]), profile).cumsum()
        return int(np.searchsorted(within, share * within[-1]))

    def reach(self, measured: Shape) -> Shape:
        """The shape of all the signal that has a part in a measurement of this shape."""
        return _shape((np.array(measured) - 1) * self.factor + self.kernel.shape)

    def signal_shape(self, measured: Shape) -> Shape:
        if self.boundary != "full":
            return _shape(np.multiply(measured, self.factor))
        return self._positive(np.subtract(measured, self.kernel.shape) + 1, measured)

    def measured_shape(self, signal: Shape) -> Shape:
        """With an unknown boundary, only the samples whose whole neighbourhood is in the signal."""
        if self.boundary == "unknown":
            return self._positive(np.subtract(signal, self.kernel.shape) // self.factor + 1, signal)
        return self.reach(signal) if self.boundary == "full" else signal

    def then(self, after: "Filter") -> "Filter":
        """One filter that does this and then `after`, both with unknown boundaries."""
        spread = np.zeros((np.array(after.kernel.shape) - 1) * self.factor + 1)
        spread[tuple(slice(None, None, step) for step in self.factor)] = after.kernel
        shape, axes = self.reach(after.kernel.shape), range(spread.ndim)
        product = np.fft.rfftn(spread, shape, axes) * np.fft.rfftn(self.kernel, shape, axes)
        origin = _shape(np.multiply(after.origin, self.factor) + self.origin)
        factor = _shape(np.multiply(self.factor, after.factor))
        return Filter(np.fft.irfftn(product, shape, axes), origin, factor, "unknown")

    def _positive(self, sizes: Array, given: Shape) -> Shape:
        if (sizes < 1).any():
            raise InputError(
                f"operator.kernel: shape {self.kernel.shape} does not fit in {given}, "
                f"as the boundary {self.boundary!r} needs here"
            )
        return _shape(sizes)


class _SameShape:
    def signal_shape(self, measured: Shape) -> Shape:
        return measured

    def measured_shape(self, signal: Shape) -> Shape:
        return signal


@dataclass(frozen=True)
class Keep(_SameShape):
    """Zero every sample but those of the mask."""

    mask: Array


class Fourier(_SameShape):
    """The centred, orthonormal FFT."""


@dataclass(frozen=True)
class Dense:
    """Multiply the flattened signal by a matrix."""

    matrix: Array
    shape: Shape

    def signal_shape(self, measured: Shape) -> Shape:
        if measured != self.matrix.shape[:1]:
            raise InputError(f"operator.matrix: has {len(self.matrix)} rows, but the measurement has shape {measured}")
        return self.shape

    def measured_shape(self, signal: Shape) -> Shape:
        if prod(signal) != prod(self.shape):
            raise InputError(f"operator.matrix: takes a signal of shape {self.shape}, not {signal}")
        return self.matrix.shape[:1]


@dataclass(frozen=True)
class Coils(_SameShape):
    """Multiply one complex image by each coil's sensitivity."""

    maps: Array | None
    """(item, coil, *spatial), where one item stands for all. None until `calibrate` has estimated them."""


@dataclass(frozen=True)
class Rays:
    """Sum a square image along parallel lines, as scikit-image's `radon` does. It turns about pixel n // 2."""

    angles: Array
    """In radians."""
    center: float | Literal["estimate"] | None
    """The axis's column on the detector; None for n // 2."""
    gain: float = 1.0

    def signal_shape(self, measured: Shape) -> Shape:
        count, width = measured
        if count != len(self.angles):
            raise InputError(f"operator.angles: has {len(self.angles)} values, but there are {count} projections")
        if isinstance(self.center, float) and not 0 <= self.center <= width - 1:
            raise InputError(
                f"operator.center: {self.center:g} is off the detector, whose columns are 0 to {width - 1}"
            )
        return width, width

    def measured_shape(self, signal: Shape) -> Shape:
        if len(signal) != 2 or signal[0] != signal[1]:
            raise InputError(f"operator: radon takes square slices, not shape {signal}")
        return len(self.angles), signal[1]


Stage: TypeAlias = Filter | Keep | Fourier | Dense | Coils | Rays


def _shape(sizes: Array) -> Shape:
    return tuple(int(size) for size in sizes)

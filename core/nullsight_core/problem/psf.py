"""Point-spread functions as they are measured: on a pedestal, off centre, and at another pixel size."""

from typing import Literal

import numpy as np

from nullsight_core.schemas import Array, InputError

# The outer share of each axis, where a bead's image has faded into its pedestal.
_RIM = 1 / 8
# Deviations from the pedestal that count as light: fewer keep fainter wings, and more of the noise.
_SIGNIFICANT = 3.0
_CLIPPING_ROUNDS = 5
# Pixel sizes that differ by more are in different units.
_LARGEST_RATIO = 100
_MOST_SAMPLES = 2**26


def without_pedestal(kernel: Array, pedestal: float | Literal["estimate"]) -> Array:
    """Less its pedestal, and zero where only noise is left: summed over a wide field, that outweighs the bead."""
    rim, is_padding = np.zeros(kernel.shape, bool), np.zeros(kernel.shape, bool)
    for axis, size in enumerate(kernel.shape):
        if size > 2:
            depth = max(int(_RIM * size), 1)
            rim.swapaxes(0, axis)[:depth] = rim.swapaxes(0, axis)[-depth:] = True
        # Aligning beads leaves whole planes of zeros, which were never measured.
        is_padding.swapaxes(0, axis)[~kernel.swapaxes(0, axis).reshape(size, -1).any(1)] = True
    is_measured = 2 * (rim & ~is_padding).sum() > rim.sum()
    rim &= ~is_padding
    if pedestal == "estimate":
        pedestal = _clipped(kernel[rim])[0] if is_measured else 0.0
    light = np.where(is_padding, 0, kernel - pedestal)
    nearby = _local_mean(light)
    noise = _clipped(nearby[rim])[1] if is_measured else 0.0
    light = np.where(nearby > _SIGNIFICANT * noise, light.clip(0), 0)
    if not light.any():
        raise InputError(f"operator.kernel_background: nothing of the kernel stands above {pedestal:.3g}")
    return light


def find_centre(kernel: Array, rule: Literal["peak", "centroid"] | None) -> Array:
    """To the nearest sample, since a shift by less would blur the kernel."""
    if rule == "peak":
        return np.array(np.unravel_index(kernel.argmax(), kernel.shape))
    if rule == "centroid":
        mass = kernel.clip(0)
        lines = np.ix_(*map(np.arange, mass.shape))
        return np.array([round((mass * line).sum() / mass.sum()) for line in lines])
    return np.array(kernel.shape) // 2


def resample(kernel: Array, centre: Array, ratios: Array) -> tuple[Array, Array]:
    """On pixels `ratios` times as large, one of them on the centre. A larger pixel collects all its light."""
    ratios = np.where(np.array(kernel.shape) > 1, ratios, 1)
    is_sane = (ratios < _LARGEST_RATIO).all() and (ratios > 1 / _LARGEST_RATIO).all()
    if not is_sane or np.prod(np.add(kernel.shape, 1) / ratios) > _MOST_SAMPLES:
        raise InputError("operator.kernel_pixel_size: is too far from pixel_size; give both in the same units")
    origin = []
    for axis, (size, at, ratio) in enumerate(zip(kernel.shape, centre, ratios, strict=True)):
        reach = (1 + max(ratio, 1)) / 2  # at a ratio of one or less, this is linear interpolation
        first, last = int((at + reach - 1e-9) / ratio), int((size - 1 - at + reach - 1e-9) / ratio)
        distance = np.abs(np.subtract.outer(at + ratio * np.arange(-first, last + 1), np.arange(size)))
        kernel = np.moveaxis(np.tensordot((reach - distance).clip(0, 1), kernel, (1, axis)), 0, axis)
        origin.append(first)
    return kernel / kernel.sum(), np.array(origin)


def trim(kernel: Array, centre: Array) -> tuple[Array, Array]:
    """Without its margins of zeros, which would only widen the grid."""
    lit = np.vstack([np.argwhere(kernel), centre])
    return kernel[tuple(map(slice, lit.min(0), lit.max(0) + 1))], centre - lit.min(0)


def _clipped(values: Array) -> tuple[float, float]:
    """Mean and deviation without the outliers. A median would stick to one of a few grey levels."""
    for _ in range(_CLIPPING_ROUNDS):
        values = values[np.abs(values - values.mean()) <= _SIGNIFICANT * values.std() + 1e-12 * np.abs(values)]
    return float(values.mean()), float(values.std())


def _local_mean(x: Array) -> Array:
    for axis in range(x.ndim):
        wide = np.pad(x.swapaxes(0, axis), [(1, 1)] + [(0, 0)] * (x.ndim - 1), "edge")
        x = ((wide[:-2] + wide[1:-1] + wide[2:]) / 3).swapaxes(0, axis)
    return x

"""The residual y − Ax of a result. The API has no torch, so each stage is applied here once, in NumPy."""

from math import ceil

import numpy as np
from scipy import fft, ndimage

from nullsight_core.problem import Problem
from nullsight_core.problem.stages import Coils, Dense, Filter, Fourier, Keep, Rays, Stage
from nullsight_core.schemas import Array

# A sample has no residual if this share of its kernel falls where the result has no value, as beyond the frame.
_UNKNOWN_SHARE = 0.02
_PADDING = {"unknown": "edge", "periodic": "wrap", "zero": "constant", "full": "constant"}
_SPLINE = 5  # on a grid twice the image's size, it reads a spectrum to about one part in a thousand


def residual(problem: Problem, image: Array) -> Array:
    """In the measurement's axes, with NaN where nothing was observed. The problem is calibrated."""
    geometry, items = problem.geometry, []
    for item, x in enumerate(geometry.signal.pack(image)):
        for stage in geometry.for_item(item).stages:
            x = _apply(stage, x)
        items.append(np.where(problem.observed[item], problem.measurement[item] - x, np.nan))
    packed = np.stack(items)
    return geometry.measured.unpack(packed.astype(np.complex64 if np.iscomplexobj(packed) else np.float32))


def _apply(stage: Stage, x: Array) -> Array:
    """x is (channel, *spatial)."""
    spatial = tuple(range(1, x.ndim))
    match stage:
        case Filter():
            return _filter(stage, x)
        case Keep():
            return np.where(stage.mask, x, 0)
        case Fourier():
            return fft.fftshift(fft.fftn(fft.ifftshift(x, spatial), axes=spatial, norm="ortho"), spatial)
        case Dense():
            return x.reshape(len(x), -1) @ stage.matrix.T
        case Coils():
            assert stage.maps is not None
            return x * stage.maps[0]
        case Rays():
            return np.stack([_project(stage, plane) for plane in x])


def _filter(stage: Filter, x: Array) -> Array:
    sizes = stage.kernel.shape
    widths = [(size - 1, size - 1) for size in sizes]
    if stage.boundary != "full":
        widths = list(zip(stage.margin, stage.origin, strict=True))
    widths = [(0, 0), *widths]
    unknown = ~np.isfinite(x)
    y = _convolve(np.pad(np.where(unknown, 0, x), widths, _PADDING[stage.boundary]), stage.kernel)  # type: ignore[call-overload]
    if stage.boundary == "unknown" or unknown.any():
        outside = np.pad(unknown, widths, constant_values=stage.boundary == "unknown").astype(np.float32)
        y[_convolve(outside, np.abs(stage.kernel) / np.abs(stage.kernel).sum()) > _UNKNOWN_SHARE] = np.nan
    return y[:, *(slice(None, None, step) for step in stage.factor)]


def _convolve(x: Array, kernel: Array) -> Array:
    """Only the samples whose whole neighbourhood is in x."""
    if np.iscomplexobj(x):
        return _convolve(x.real, kernel) + 1j * _convolve(x.imag, kernel)
    grid = [fft.next_fast_len(size, real=True) for size in x.shape[1:]]
    y = fft.irfftn(fft.rfftn(x, grid) * fft.rfftn(kernel.astype(x.dtype), grid), grid)
    return y[:, *(slice(taps - 1, size) for taps, size in zip(kernel.shape, x.shape[1:], strict=True))]


def _project(rays: Rays, image: Array) -> Array:
    """By the Fourier slice theorem: a projection's spectrum is a line through the image's."""
    size = len(image)
    center = size // 2 if rays.center is None else float(rays.center)
    grid = fft.next_fast_len(2 * size)
    # The solvers' length, at which no corner wraps on to the detector. Another would ring differently at edges.
    length = fft.next_fast_len(ceil(size / 2**0.5 + max(center, size - center)) + 2, real=True)
    taper = np.sinc((np.arange(size) - size // 2) / grid) ** -(_SPLINE + 1.0)  # undoes the spline's own transform
    padded = np.pad(image * np.outer(taper, taper).astype(np.float32), (0, grid - size))
    spectrum = fft.fft2(np.roll(padded, -(size // 2), (0, 1)))
    radius = fft.rfftfreq(length)
    place = np.stack([-np.sin(rays.angles), np.cos(rays.angles)])[..., None] * radius
    lines = ndimage.map_coordinates(spectrum, place * grid, order=_SPLINE, mode="grid-wrap", prefilter=False)
    lines = lines * rays.gain * np.sinc(place).prod(0) * np.exp(-2j * np.pi * radius * center)  # pixels are squares
    return fft.irfft(lines, length)[:, :size]

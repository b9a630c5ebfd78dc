"""Coil sensitivities by ESPIRiT (Uecker et al. 2014).

Every window of multi-coil k-space lies in one subspace, which the fully sampled centre shows. Projecting on it is
a convolution, and so a small matrix at each pixel, whose eigenvector of eigenvalue one is the coils' sensitivities.
"""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nullsight_core.schemas import Array, InputError

# The calibration's side. Past the largest, k-space adds more noise than signal.
_SMALLEST_BOX, _LARGEST_BOX = 6, 32
# A window's side, by the number of axes: wider follows finer maps, but leaves fewer windows to learn from.
_WINDOW = {1: 6, 2: 6, 3: 4}
# Singular values below this share of the largest are noise: less widens the support, more distorts the maps.
_SIGNAL = 0.02
_POWER_STEPS = 24
# Values of the pixels' matrices that are held at once.
_BATCH = 2**22


def calibration_box(sampled: Array) -> tuple[slice, ...]:
    """The fully sampled block at the centre of k-space, grown a side at a time."""
    box = [slice(size // 2, size // 2 + 1) for size in sampled.shape]
    for _ in range(_LARGEST_BOX // 2):
        for axis, size in enumerate(sampled.shape):
            for before, after in ((1, 0), (0, 1)):
                wider = slice(max(box[axis].start - before, 0), min(box[axis].stop + after, size))
                if sampled[(*box[:axis], wider, *box[axis + 1 :])].all():
                    box[axis] = wider
    shape = sampled[tuple(box)].shape
    if any(side < min(_SMALLEST_BOX, size) for side, size in zip(shape, sampled.shape, strict=True)):
        raise InputError(
            f"operator.coil_maps: an estimate needs {_SMALLEST_BOX} fully sampled lines each way at the centre of "
            f"k-space, but the block there has shape {shape}; give the maps"
        )
    return tuple(box)


def espirit(k_space: Array, sampled: Array) -> Array:
    """Maps of unit norm at each pixel, as (coil, *spatial). Their phase is that of the coils' main combination."""
    centre = k_space[:, *calibration_box(sampled)].astype(np.complex128)
    centre /= np.abs(centre).max() or 1
    coils, shape = len(centre), sampled.shape
    taps = _projection_taps(centre).astype(np.complex64)
    main = np.linalg.eigh(centre.reshape(coils, -1) @ centre.reshape(coils, -1).conj().T)[1][:, -1]
    waves = [
        np.exp(2j * np.pi * np.outer(np.arange(size) - size // 2, np.arange(side) - side // 2) / size)
        for size, side in zip(shape, taps.shape, strict=False)
    ]
    maps = np.empty((*shape, coils), np.complex64)
    rows = max(_BATCH // (prod(shape[1:]) * coils**2), 1)
    for start in range(0, shape[0], rows):
        matrices = taps
        for axis, wave in enumerate([waves[0][start : start + rows], *waves[1:]]):
            matrices = np.moveaxis(np.tensordot(wave.astype(np.complex64), matrices, (1, axis)), 0, axis)
        maps[start : start + rows] = _leading_vectors(np.ascontiguousarray(matrices), main.astype(np.complex64))
    return np.moveaxis(maps, -1, 0)


def _projection_taps(centre: Array) -> Array:
    """The projection averaged over a window's positions, as (*offset, coil, coil)."""
    coils, box = len(centre), centre.shape[1:]
    widest = _WINDOW[max(sum(side > 1 for side in box), 1)]
    window = tuple(min(widest, side // 3 + 1) for side in box)
    windows = np.moveaxis(sliding_window_view(centre, window, tuple(range(1, centre.ndim))), 0, -1)
    rows = windows.reshape(-1, prod(window) * coils)
    powers, vectors = np.linalg.eigh(rows.T @ rows.conj())
    basis = vectors[:, powers >= _SIGNAL**2 * powers[-1]]
    projection = (basis @ basis.conj().T).reshape(*window, coils, *window, coils)
    taps = np.zeros((*(2 * side - 1 for side in window), coils, coils), complex)
    for source in np.ndindex(window):
        offsets = (slice(side - 1 - at, 2 * side - 1 - at) for at, side in zip(source, window, strict=True))
        taps[tuple(offsets)] += projection[..., *source, :]
    return taps / prod(window)


def _leading_vectors(matrices: Array, start: Array) -> Array:
    """By the power method, which keeps the phase of each vector's product with `start`."""
    matrices = matrices @ matrices
    vectors = start[:, None]
    for _ in range(_POWER_STEPS):
        vectors = matrices @ vectors
        vectors /= np.linalg.norm(vectors, axis=-2, keepdims=True) + 1e-30
    return vectors[..., 0]

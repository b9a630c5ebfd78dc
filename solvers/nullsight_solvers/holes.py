"""Holes wider than a patch, which no local prior can cross.

Lines, edges and regular texture are sparse in the Fourier transform of a window a few times the hole's size.
Keeping the largest coefficients, under a falling threshold, carries them across (Guleryuz 2006).
"""

from collections.abc import Iterator
from itertools import product

import torch
from scipy import ndimage
from torch import Tensor

from nullsight_solvers.grids import Shape, irfft, last_axes, lattice_shift, mirror, outer, patches, rfft

# A hole is wide where it has room for a ball of this radius. Past the largest, nothing carries across anyway.
_LEAST_DEPTH, _MOST_DEPTH = 5, 64
# A window's side over the hole's depth: wider bridges more, narrower follows local structure.
_WINDOW = 3.2
# The first and last amplitude of a wave that is kept, at unit scale.
_HIGH, _LOW = 0.5, 0.003
_MOMENTUM = 0.5
# The newest filling's share of the average, which evens out the windows' seams.
_FRESH = 0.2


def wide_holes(observed: Tensor) -> tuple[Tensor, float] | None:
    """The pixels of the wide holes and their greatest depth, if there are any."""
    missing = observed.amax(0).cpu().numpy() == 0
    # Such a ball holds a box of this side, which is far quicker to look for.
    if not missing.any() or not ndimage.minimum_filter(missing, _LEAST_DEPTH, mode="nearest").any():
        return None
    depth = ndimage.distance_transform_edt(missing)
    if depth.max() <= _LEAST_DEPTH:
        return None
    wide = missing & (ndimage.distance_transform_edt(depth <= _LEAST_DEPTH) <= _LEAST_DEPTH + 1)
    return torch.from_numpy(wide).to(observed.device), min(float(depth.max()), _MOST_DEPTH)


def hole_shape(observed: Tensor) -> Shape | None:
    """The holes' mean length along each axis, up to that of a small hole. None if they are scattered samples."""
    missing = observed.amax(0) == 0
    count = int(missing.sum())
    by_chance = missing.numel() / max(missing.numel() - count, 1)
    lengths = (2 * count / max(int((missing ^ missing.roll(1, axis)).sum()), 1) for axis in range(missing.ndim))
    sides = zip(lengths, missing.shape, strict=True) if count else ()
    shape = tuple(min(round(length), _LEAST_DEPTH, size) if length > 2 * by_chance else 1 for length, size in sides)
    return shape if max(shape, default=1) > 1 else None


def extrapolate(image: Tensor, holes: Tensor, depth: float, steps: int) -> Iterator[Tensor]:
    """Ever better fillings of `image` where `holes` is true."""
    hop = tuple(min(8 * round(_WINDOW * depth / 16 + 0.5), (size + 1) // 2) for size in image.shape[1:])
    last = mean = image
    for step in range(steps):
        threshold = _HIGH * (_LOW / _HIGH) ** (step / (steps - 1))
        sparse = _strong_waves(last.lerp(image, 1 + _MOMENTUM), hop, lattice_shift(step, hop), threshold)
        last, image = image, torch.where(holes, sparse, image)
        mean = mean.lerp(image, _FRESH)
        yield mean


def _strong_waves(image: Tensor, hop: Shape, shift: Shape, threshold: float) -> Tensor:
    """Windows of twice the hop overlap by half, and their squared sine tapers sum to one."""
    size, shape, count = tuple(2 * step for step in hop), image.shape[1:], len(hop)
    window = outer(torch.sin(torch.pi * (torch.arange(n, device=image.device) + 0.5) / n) for n in size)
    result = torch.zeros_like(image)
    for corner in product(*((offset, offset + step) for offset, step in zip(shift, hop, strict=True))):
        widths = [(start, -(start + n) % side) for start, n, side in zip(corner, shape, size, strict=True)]
        padded = mirror(image, widths).clone()
        tiles = patches(padded, size, size)
        level = (tiles * window).mean(last_axes(count), keepdim=True) / window.mean()
        spectrum = rfft((tiles - level) * window, size)
        power = (spectrum.real.square() + spectrum.imag.square()).mean(0) / (threshold * window.sum()) ** 2
        spectrum *= 1 - 1 / power.square_().clamp_min_(1)
        tiles.copy_(irfft(spectrum, size).addcmul_(level, window).mul_(window))
        result += padded[:, *(slice(start, start + n) for start, n in zip(corner, shape, strict=True))]
    return result

"""Transforms under which a set of signals stays the same, and which so turn one signal into others."""

from math import cos, sin

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from nullsight_solvers.grids import Shape, mirror


def reflect(x: Tensor, rng: Generator) -> Tensor:
    """Flip any spatial axes of (item, channel, *spatial), and perhaps swap the last two."""
    x = x.flip([axis for axis in range(2, x.ndim) if rng.random() < 0.5])
    return x.mT if x.ndim > 3 and x.shape[-1] == x.shape[-2] and rng.random() < 0.5 else x


def rotate(x: Tensor, angle: float) -> Tensor:
    """About the middle, in the plane of the last two axes."""
    height, width = x.shape[-2:]
    turn = [[cos(angle), -sin(angle) * height / width, 0], [sin(angle) * width / height, cos(angle), 0]]
    planes = x.reshape(1, -1, height, width)
    grid = functional.affine_grid(x.new_tensor([turn]), list(planes.shape), align_corners=False)
    return functional.grid_sample(planes, grid, "bicubic", "reflection", align_corners=False).view_as(x)


def shrink(x: Tensor, zoom: float) -> Tensor:
    """Resample with a Lanczos filter, which keeps the spectrum full up to the new Nyquist frequency."""
    for axis in range(2, x.ndim):
        size = x.shape[axis]
        old, new = (torch.arange(count, device=x.device) + 0.5 for count in (size, max(int(size * zoom), 1)))
        distance = old * zoom - new[:, None]
        weights = torch.sinc(distance) * torch.sinc(distance / 3) * (distance.abs() < 3)
        x = (x.movedim(axis, -1) @ (weights / weights.sum(1, keepdim=True)).T).movedim(-1, axis)
    return x


def shift_into(x: Tensor, shape: Shape, rng: Generator) -> Tensor:
    """A window of this shape at a random place, extended by reflection where the signal is smaller."""
    lacking = [max(side - size, 0) for side, size in zip(shape, x.shape[2:], strict=True)]
    x = mirror(x, [(before := int(rng.integers(count + 1)), count - before) for count in lacking])
    starts = (int(rng.integers(size - side + 1)) for side, size in zip(shape, x.shape[2:], strict=True))
    return x[:, :, *(slice(start, start + side) for start, side in zip(starts, shape, strict=True))]

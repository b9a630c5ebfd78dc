"""Smooth fillings of a picture's holes, for a solver or a network to start from."""

import torch
from torch import Tensor

from nullsight_solvers.grids import resize, smooth
from nullsight_solvers.operators.base import conjugate_gradients

# How far, in pixels, a hole borrows from its neighbours at each scale.
_FILL_SIGMA = 0.7
# The weight of the next coarser scale against the samples that are there.
_FILL_WEIGHT = 1e-3
# Enough for holes a few pixels wide. Wider ones keep most of their coarser filling.
_FILLING_STEPS = 10


def filled_in(values: Tensor, weight: Tensor) -> Tensor:
    """values / weight, as (channel, *spatial), with a smooth filling where the weight is about zero."""
    # A kernel's negative lobes can leave a pixel next to no weight, and the ratio would blow up.
    trusted = weight > 0.05 * weight.max()
    if trusted.all():
        return values / weight
    return torch.where(trusted, values / weight, _fill(values * trusted, weight * trusted))


def _fill(values: Tensor, weight: Tensor) -> Tensor:
    """A weighted average at the finest scale that has samples: `values` comes multiplied by `weight`."""
    shape = values.shape[1:]
    if max(shape) == 1:
        return values / weight.clamp_min(1e-30)
    values, weight = smooth(values, _FILL_SIGMA), smooth(weight, _FILL_SIGMA)
    halved = [(size + 1) // 2 for size in shape]
    coarse = resize(_fill(*resize(torch.stack([values, weight]), halved))[None], shape)[0]
    floor = _FILL_WEIGHT * weight.max()
    return (values + floor * coarse) / (weight + floor)


def least_curved(x: Tensor, holes: Tensor) -> Tensor:
    """Towards the biharmonic filling of the holes in (channel, *spatial)."""

    def laplacian(x: Tensor) -> Tensor:
        result = torch.zeros_like(x)
        for axis, size in enumerate(x.shape[1:], 1):
            slope = x.diff(dim=axis)
            result.narrow(axis, 0, size - 1).add_(slope)
            result.narrow(axis, 1, size - 1).sub_(slope)
        return result

    def bending(x: Tensor) -> Tensor:
        return laplacian(laplacian(x)).mul_(holes)

    return x - conjugate_gradients(bending, bending(x), torch.zeros_like(x), _FILLING_STEPS)

"""What a solver fits, and the smooth first guess that it starts from."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.grids import resize, smooth
from nullsight_solvers.operators import Operator

# What float32 can resolve at unit scale.
ROUNDING = 1e-7
# How far, in pixels, a hole borrows from its neighbours at each scale.
_FILL_SIGMA = 0.7
# The weight of the next coarser scale against the samples that are there.
_FILL_WEIGHT = 1e-3


@dataclass(frozen=True)
class Data:
    """y = Ax + noise, at unit scale."""

    operator: Operator
    y: Tensor
    observed: Tensor
    """Ones and zeros in the shape of y."""
    sigma: float
    is_image: bool
    """Whether y is itself a picture of x."""

    @property
    def is_exact(self) -> bool:
        """Whether the samples are free of noise, and can be put back as they are."""
        return self.sigma <= ROUNDING and self.operator.is_tight

    @cached_property
    def first_guess(self) -> Tensor:
        """A picture's samples put back in place with the holes filled smoothly; else a damped inverse."""
        back = self.operator.adjoint(self.y)
        if not self.is_image:
            return self.operator.prox(torch.zeros_like(back), self.y, 1e-4 + min(self.sigma, 1) ** 2 / 10)
        weight = self.operator.adjoint(self.observed)
        # A kernel's negative lobes can leave a pixel next to no weight, and the ratio would blow up.
        trusted = weight > 0.05 * weight.max()
        return torch.where(trusted, back / weight, _fill(back * trusted, weight * trusted))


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

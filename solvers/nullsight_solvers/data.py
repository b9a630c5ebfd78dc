"""What a solver fits, and the smooth first guess that it starts from."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.grids import resize, smooth
from nullsight_solvers.operators import Operator
from nullsight_solvers.operators.multipliers import Multipliers

# What float32 can resolve at unit scale.
ROUNDING = 1e-7
# Over a floor, a `misfit` past this means that no signal explains the samples, and so that the kernel is wrong.
LARGEST_MISFIT = 2.0
# How far, in pixels, a hole borrows from its neighbours at each scale.
_FILL_SIGMA = 0.7
# The weight of the next coarser scale against the samples that are there.
_FILL_WEIGHT = 1e-3
# Towards the inverse of a sinogram. The first is filtered back-projection.
_FIRST_STEPS = 8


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
    weights: Tensor | None = None
    """What y and the operator were multiplied by, to make the noise even."""
    floor: Tensor | None = None
    """For each channel, a level that the physics lets no x fall below."""

    @property
    def is_exact(self) -> bool:
        """Whether the samples are free of noise, and can be put back as they are."""
        return self.sigma <= ROUNDING and self.operator.is_tight

    def lift(self, x: Tensor) -> Tensor:
        """x raised to the floor, which the solvers only approach."""
        return x if self.floor is None else torch.maximum(x, self.floor)

    def misfit(self, x: Tensor) -> float:
        """How far x leaves the samples unexplained, in deviations of the noise."""
        residual = self.operator.forward(self.lift(x)) - self.y
        return float((residual.square().sum() / self.observed.sum()).sqrt()) / self.sigma

    @cached_property
    def first_guess(self) -> Tensor:
        """A picture's samples put back in place with the holes filled smoothly; else a damped inverse."""
        if not self.is_image:
            zero, damping = self.y.new_zeros(self.operator.signal_shape), 1e-4 + min(self.sigma, 1) ** 2 / 10
            if self.operator.row_spectrum is not None:
                return Multipliers().prox(self.operator, zero, self.y, damping, _FIRST_STEPS, None)
            return self.operator.prox(zero, self.y, damping)
        if self.weights is None:
            back, weight = self.operator.adjoint(self.y), self.operator.adjoint(self.observed)
        else:
            back, weight = (self.operator.adjoint(x / self.weights) for x in (self.y / self.weights, self.observed))
        return filled_in(back, weight)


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

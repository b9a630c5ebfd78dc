"""What a solver fits, and the first guess that it starts from."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.filling import filled_in
from nullsight_solvers.operators import Operator
from nullsight_solvers.operators.multipliers import Multipliers

# What float32 can resolve at unit scale.
ROUNDING = 1e-7
# Over a floor, a `misfit` past this means that no signal explains the samples, and so that the kernel is wrong.
LARGEST_MISFIT = 2.0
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

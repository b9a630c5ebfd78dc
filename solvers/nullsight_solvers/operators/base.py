"""The interface that every method sees.

Tensors are real, of shape (channel, *spatial). A complex channel is two: its real part, then its imaginary.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.grids import Shape
from nullsight_solvers.randomness import Random

_POWER_STEPS = 30
# Conjugate gradients in float32 cannot resolve gains much below this.
_SMALLEST_SOFT_CUTOFF = 1e-2
_PROJECTION_STEPS = 60


@dataclass(frozen=True)
class Projection:
    """Onto the directions that an operator sees."""

    apply: Callable[[Tensor], Tensor]
    fraction: float
    """Their share of the signal's dimensions."""
    cutoff: float = 0.0
    """The relative gain below which a direction does not count; zero if every gain is zero or one."""


class Operator(ABC):
    """An immutable linear map A. A subclass needs only `forward` and `adjoint`; the rest has a general form."""

    is_tight = False
    """Whether AAᵀ is a projection, which gives everything a closed form."""
    row_spectrum: Tensor | None = None
    """Roughly that of AAᵀ along the measurement's last axis, where it is so uneven that solvers must undo it."""

    def __init__(self, signal_shape: Shape, measured_shape: Shape, device: torch.device) -> None:
        self.signal_shape = signal_shape
        self.measured_shape = measured_shape
        self.device = device

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def adjoint(self, y: Tensor) -> Tensor: ...

    def gram(self, x: Tensor) -> Tensor:
        return self.adjoint(self.forward(x))

    @cached_property
    def norm(self) -> float:
        """The largest singular value."""
        if self.is_tight:
            return 1.0
        # A constant is near the top singular vector of anything that blurs.
        x = 1 + Random(0, self.device).normal(*self.signal_shape)
        for _ in range(_POWER_STEPS):
            x = self.gram(x / x.norm())
        return float(x.norm().sqrt())

    def prox(self, v: Tensor, y: Tensor, stiffness: float, start: Tensor | None = None, steps: int = 50) -> Tensor:
        """argmin ‖Ax − y‖² + stiffness·‖x − v‖². Without a closed form, `steps` iterations from `start`."""
        if self.is_tight:
            return v.add(self.adjoint(y - self.forward(v)), alpha=1 / (1 + stiffness))
        return conjugate_gradients(
            lambda x: self.gram(x).add(x, alpha=stiffness),
            self.adjoint(y).add(v, alpha=stiffness),
            v if start is None else start,
            steps,
        )

    def range_projection(self, cutoff: float) -> Projection:
        """Onto the directions whose gain is above `cutoff` times the largest: in general (AᵀA + εI)⁻¹AᵀA."""
        if self.is_tight:
            impulse = torch.ones(self.measured_shape, device=self.device)
            seen = self.forward(self.adjoint(impulse)).sum()  # AAᵀ is a diagonal of zeros and ones
            return Projection(self.gram, float(seen) / torch.Size(self.signal_shape).numel())
        cutoff = max(cutoff, _SMALLEST_SOFT_CUTOFF)
        stiffness = (cutoff * self.norm) ** 2

        def apply(x: Tensor) -> Tensor:
            return self.prox(torch.zeros_like(x), self.forward(x), stiffness, steps=_PROJECTION_STEPS)

        probe = Random(0, self.device).signs(*self.signal_shape)
        return Projection(apply, float((probe * apply(probe)).mean().clamp(0, 1)), cutoff)

    def restrict(self, keep: Tensor) -> "Operator":
        """The same operator with only the measurements where `keep` is 1; the others read zero."""
        from nullsight_solvers.operators.chain import chain
        from nullsight_solvers.operators.sampling import Sampling

        return chain(self, Sampling(keep))


def conjugate_gradients(apply: Callable[[Tensor], Tensor], target: Tensor, x: Tensor, steps: int) -> Tensor:
    """Solve apply(x) = target. The count is fixed, since a test for convergence would stall a GPU."""
    direction = residual = target - apply(x)
    energy = residual.square().sum()
    # Past this, rounding is all that is left and further steps would amplify it.
    floor = 1e-13 * target.square().sum() + torch.finfo(x.dtype).tiny
    for _ in range(steps):
        image = apply(direction)
        step = torch.where(energy > floor, energy / (direction * image).sum(), 0)
        x, residual = x.addcmul(step, direction), residual.addcmul(step, image, value=-1)
        previous, energy = energy, residual.square().sum()
        direction = residual.addcmul(energy / previous.clamp_min(floor), direction)
    return x

"""ADMM for min ½‖Ax − y‖² + λ·R(Kx), where K is a bank of periodic filters and R has a simple shrinkage."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.fitting import RELAXATION, Fit

# ADMM is quickest when its threshold is near the size of a typical coefficient, at unit scale.
_THRESHOLD = 0.1
# The data's penalty over the prior's, where there is no blur.
_DATA_PENALTY = 0.7


class AnalysisSolver(ABC):
    """Coefficients are (band, channel, *spatial)."""

    def __init__(self, fit: Fit, spectrum: Tensor | float) -> None:
        """`spectrum` is that of KᵀK."""
        self.spectrum = spectrum
        self._start(fit)

    def restart(self) -> None:
        self._start(Fit(self.fit.data, may_pad=True))

    def _start(self, fit: Fit) -> None:
        self.fit = fit
        self.z = self.analyse(fit.start)
        self.dual = torch.zeros_like(self.z)
        self.weight, self.penalty = 0.0, 1.0

    @abstractmethod
    def analyse(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def adjoint(self, z: Tensor) -> Tensor: ...

    @abstractmethod
    def shrink(self, z: Tensor, threshold: float) -> Tensor: ...

    def step(self, data: Data, weight: float) -> Tensor:
        if weight != self.weight or data is not self.fit.data:
            # The multiplier falls with the weight as the penalty does, so the scaled dual stays as it is.
            penalty = weight / (_THRESHOLD + weight / 5)
            self.weight, self.penalty = weight, penalty
            self.fit.set(data, penalty**0.5 if self.fit.blur else _DATA_PENALTY * penalty, penalty * self.spectrum)
        x = self.fit.step(self.adjoint(self.z - self.dual).mul_(self.penalty))
        target = self.z.lerp_(self.analyse(x), RELAXATION).add_(self.dual)
        self.z = self.shrink(target, weight / self.penalty)
        self.dual = target.sub_(self.z)
        return self.fit.crop(x)


def shrinkage(z: Tensor, threshold: Tensor | float, together: tuple[int, ...]) -> Tensor:
    """The factor that soft-thresholds the ℓ₂ norm of z over some axes; over none, each value."""
    together = tuple(axis for axis in together if z.shape[axis] > 1)
    energy = z.square().sum(together, keepdim=True) if together else z.square()
    return energy.clamp_min_(1e-30).rsqrt_().mul_(-threshold).add_(1).clamp_min_(0)

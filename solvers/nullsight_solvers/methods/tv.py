"""Total variation (Rudin, Osher and Fatemi 1992): min ½‖Ax − y‖² + λ Σᵢ ‖(∇x)ᵢ‖₂.

The norm at a pixel spans the directions and the channels, so colours share their edges. Solved by ADMM.
"""

import torch
from torch import Tensor

from nullsight_core.schemas.methods import Regularised
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import RELAXATION, Fit
from nullsight_solvers.grids import laplacian, total
from nullsight_solvers.task import Outcome, Steps, Task
from nullsight_solvers.tuning import Path, tune

P = dict(t=0.1, mu=0.7, mub=1.0, tp=0.2)
_STEPS = {"fast": (8, 16), "balanced": (20, 50), "best": (60, 300)}


class TotalVariation:
    def __init__(self, data: Data) -> None:
        self.fit = fit = Fit(data)
        self.laplacian = laplacian(fit.grid, fit.start.device)
        self.z = gradient(fit.start)
        self.dual = torch.zeros_like(self.z)
        self.setting: tuple[int, float] | None = None
        self.penalty = 1.0
        # Differences that wrap round the grid or leave the signal are free; those in a padding are zero.
        inside = fit.embed(torch.ones_like(data.first_guess))[:1]
        beyond = gradient(inside) + inside
        for axis, part in enumerate(beyond, 1):
            part.narrow(axis, -1, 1).copy_(1 - inside.narrow(axis, -1, 1))
        self.penalised = inside * beyond
        self.free = (beyond != inside).float()

    def step(self, data: Data, weight: float) -> Tensor:
        if self.setting != (id(data), weight):
            self._set(data, weight)
        x = self.fit.step(gradient_adjoint(self.z - self.dual).mul_(self.penalty))
        target = self.z.lerp_(gradient(x), RELAXATION).add_(self.dual)
        size = (target * self.penalised).square_().sum((0, 1)).clamp_min_(1e-30).rsqrt_()
        shrink = size.mul_(-weight / self.penalty).add_(1).clamp_min_(0)
        self.z = target * self.free.addcmul(self.penalised, shrink)
        self.dual = target.sub_(self.z)
        return self.fit.crop(x)

    def _set(self, data: Data, weight: float) -> None:
        penalty = weight / (P["t"] + P["tp"] * weight)
        self.dual *= self.penalty / penalty
        self.setting, self.penalty = (id(data), weight), penalty
        self.fit.set(data, P["mub"] * penalty**0.5 if self.fit.blur else P["mu"] * penalty, penalty * self.laplacian)


def tv(task: Task, options: Regularised) -> Steps:
    path = Path(max(3 * task.data.sigma, 0.02), 2, *_STEPS[task.effort])
    weight = options.weight and options.weight / task.units.weight
    tuned = yield from tune(TotalVariation(task.validation.training), task, path, weight)
    return Outcome(tuned.image, tuned.validated, {"weight": tuned.weight * task.units.weight})


def pilot(task: Task) -> Steps:
    """The result with no options, which the learned priors start from."""
    if "tv" not in task.outcomes:
        task.outcomes["tv"] = yield from tv(task, Regularised())
    return task.outcomes["tv"]


def gradient(x: Tensor) -> Tensor:
    """Periodic forward differences of (channel, *spatial), as (direction, channel, *spatial)."""
    return torch.stack([x.roll(-1, axis) for axis in range(1, x.ndim)]).sub_(x)


def gradient_adjoint(z: Tensor) -> Tensor:
    return total(part.roll(1, axis).sub_(part) for axis, part in enumerate(z, 1))

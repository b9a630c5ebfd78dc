"""Total variation (Rudin, Osher and Fatemi 1992): min ½‖Ax − y‖² + λ Σᵢ ‖(∇x)ᵢ‖₂.

The norm at a pixel spans the directions and the channels, so colours share their edges. The paper's preset is
anisotropic: the ℓ₁ norm of every difference.
"""

import torch
from torch import Tensor

from nullsight_core.schemas.methods import Regularised
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.grids import laplacian, long_axes, total
from nullsight_solvers.sparsity import AnalysisSolver, shrinkage
from nullsight_solvers.task import Steps, Task
from nullsight_solvers.tuning import Path, tune

# At the first weight, at each later one, and on all the data.
_STEPS = {"fast": (10, 10, 16), "balanced": (20, 20, 50), "best": (60, 60, 300)}


class TotalVariation(AnalysisSolver):
    def __init__(self, data: Data, is_isotropic: bool = True) -> None:
        fit = Fit(data, may_pad=True)
        super().__init__(fit, laplacian(fit.grid, fit.start.device))
        self.together = (0, 1) if is_isotropic else ()
        # Differences that wrap round the grid or leave the signal are free; those in a padding are zero.
        inside = fit.embed(torch.ones_like(data.first_guess))[:1]
        beyond = self.analyse(inside) + inside
        for axis, part in enumerate(beyond, 1):
            part.narrow(axis, -1, 1).copy_(1 - inside.narrow(axis, -1, 1))
        self.penalised = inside * beyond
        self.free = (beyond != inside).float()

    def analyse(self, x: Tensor) -> Tensor:
        return torch.stack([x.roll(-1, axis) for axis in range(1, x.ndim)]).sub_(x)

    def adjoint(self, z: Tensor) -> Tensor:
        return total(part.roll(1, axis).sub_(part) for axis, part in enumerate(z, 1))

    def shrink(self, z: Tensor, threshold: float) -> Tensor:
        return z * self.free.addcmul(self.penalised, shrinkage(z * self.penalised, threshold, self.together))


def tv(task: Task, options: Regularised) -> Steps:
    is_default = options == Regularised()
    if is_default and "tv" in task.outcomes:
        return task.outcomes["tv"]
    solver = TotalVariation(task.validation.training, options.preset != "paper")
    # A blurred stack settles so slowly that the weights tried on the way would leave their mark on it.
    is_slow = solver.fit.blur is not None and long_axes(solver.fit.grid) == 3
    outcome = yield from tune(solver, task, sparse_path(task), options.weight, solver.restart if is_slow else None)
    if is_default:
        task.outcomes["tv"] = outcome
    return outcome


def sparse_path(task: Task) -> Path:
    """For an ℓ₁ prior the best weight is about σ in denoising, and less where the operator passes less."""
    data = task.data
    together = data.operator.signal_shape[0] ** 0.5  # the norm spans the channels
    # A stack has the weight of a picture that is blurred as much along each axis.
    power = 1.5 / max(long_axes(data.operator.signal_shape[1:]), 2)
    usual = max(0.8 * data.sigma * passed(task) ** power * together, 1e-12)
    # Without noise, a large first weight still fills holes sooner.
    first = max(3 * data.sigma, 0.02) * together
    if data.floor is not None and data.is_image:
        usual = first  # a real kernel's errors look like signal to the score, so doubt favours the smoother result
    return Path(first, usual, 2, *_STEPS[task.effort])


def passed(task: Task) -> float:
    """The share of white noise's power that the operator lets through."""
    probe = task.random().signs(*task.data.operator.signal_shape)
    return min(float(task.data.operator.forward(probe).square().sum()) / probe.numel(), 1)

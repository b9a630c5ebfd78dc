"""The trivial answer, A†y: zeros in a mask's holes and in unsampled k-space.

An exact inverse of a blur would be amplified noise, so gains below the task's cutoff c are damped:
min ‖Ax − y‖² + c²‖x − x₀‖². For a picture, x₀ is its samples put back in place, which keeps the edges lit.
"""

import torch
from torch import Tensor

from nullsight_core.schemas.methods import Options
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.task import Iterate, Outcome, Steps, Task

_ROUNDS = {"fast": 4, "balanced": 12, "best": 60}
_SWEEPS = 5
# Less coverage than this is the FFT's rounding.
_UNSEEN = 1e-5


def pseudoinverse(task: Task, options: Options) -> Steps:
    images = []
    for half, data in enumerate((task.validation.training, task.data)):
        if data.operator.is_tight:
            images.append(_anchor(task, data, data.operator.adjoint(data.y)))
            yield Iterate(images[-1], "solving", (half + 1) / 2)
            continue
        fit, rounds = Fit(data), _ROUNDS[task.effort]
        anchor = fit.embed(_anchor(task, data, data.first_guess if data.is_image else 0 * data.first_guess))
        for done in range(1, rounds + 1):
            image = fit.crop(fit.prox(data, anchor, task.cutoff**2, _SWEEPS))
            yield Iterate(image, "solving", (half + done / rounds) / 2)
        images.append(image)
    is_exact = task.data.operator.is_tight
    return Outcome(images[1], images[0], {"damping": 0.0 if is_exact else task.cutoff**2}, is_exact)


def _anchor(task: Task, data: Data, x: Tensor) -> Tensor:
    """x, with the input's own zero in the pixels that are not seen."""
    return torch.where(data.coverage > _UNSEEN, x, task.units.zero) if data.is_image else x

"""The trivial answer, A†y: zeros in a mask's holes and in unsampled k-space.

An exact inverse of a blur would be amplified noise, so gains below the task's cutoff c are damped:
min ‖Ax − y‖² + c²‖x − x₀‖². For a picture, x₀ is its samples put back in place, which keeps the edges lit.
"""

import torch

from nullsight_core.schemas.methods import Options
from nullsight_solvers.fitting import Fit
from nullsight_solvers.task import Iterate, Outcome, Steps, Task

_ROUNDS = {"fast": 2, "balanced": 4, "best": 40}
_SWEEPS = 6


def pseudoinverse(task: Task, options: Options) -> Steps:
    return (_exact if task.data.operator.is_tight else _damped)(task)


def _exact(task: Task) -> Steps:
    images = []
    for half, data in enumerate((task.validation.training, task.data), 1):
        image = data.operator.adjoint(data.y)
        images.append(torch.where(data.observed > 0, image, task.units.zero) if task.only_masks else image)
        yield Iterate(images[-1], "solving", half / 2)
    return Outcome(images[1], images[0], {"damping": 0.0}, converged=True)


def _damped(task: Task) -> Steps:
    fit, rounds, images = Fit(task.validation.training), _ROUNDS[task.effort], []
    for half, data in enumerate((task.validation.training, task.data)):
        anchor = fit.embed(data.first_guess * data.is_image)
        for done in range(1, rounds + 1):
            image = fit.crop(fit.prox(data, anchor, task.cutoff**2, _SWEEPS))
            yield Iterate(image, "solving", (half + done / rounds) / 2)
        images.append(image)
    return Outcome(images[1], images[0], {"damping": task.cutoff**2})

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
    is_exact = task.data.operator.is_tight
    fit, rounds = Fit(task.validation.training), 1 if is_exact else _ROUNDS[task.effort]
    images = []
    for half, data in enumerate((task.validation.training, task.data)):
        image = data.operator.adjoint(data.y) if is_exact else data.first_guess * data.is_image
        if task.only_masks:
            image = torch.where(data.observed > 0, image, task.units.zero)
        anchor = fit.embed(image)
        for done in range(1, rounds + 1):
            if not is_exact:
                image = fit.crop(fit.prox(data, anchor, task.cutoff**2, _SWEEPS))
            yield Iterate(image, "solving", (half + done / rounds) / 2)
        images.append(image)
    return Outcome(images[1], images[0], {"damping": 0.0 if is_exact else task.cutoff**2}, is_exact)

"""Richardson (1972) and Lucy (1974): the likeliest light above a floor, if the samples are counts. For `auto`.

    p ← p · Aᵀ(y / Ap) / Aᵀ1,   with Biggs and Andrews' (1997) extrapolation, where x = floor + p

It keeps the flux of each source and lets faint ones be, where a prior on edges would not. Stopping is its only
regularisation, so it stops when the estimated error no longer clearly falls.
"""

from collections.abc import Iterator
from itertools import count, islice
from math import ceil, tanh

import torch
from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.task import Iterate, Outcome, Steps, Task

_FIRST_STEPS, _MOST_STEPS = 6, {"fast": 60, "balanced": 200, "best": 600}
# Of the steps at one score to those at the last.
_RATIO = 1.5
# Deviations of the dark noise that are added to the counts: fewer would clip it, and brighten the background.
_PEDESTAL = 3.0
# A pixel that is seen less than this, outside the frame, changes more slowly.
_BARELY_SEEN = 1e-3
# The extrapolation swings, so the iterates are averaged: more weighs the latest ones more.
_FRESH = 6
_TINY = 1e-8


def richardson_lucy(task: Task) -> Steps:
    validated = None
    if "richardson_lucy" not in task.choices:
        validation, mark, last = task.validation, _FIRST_STEPS, None
        for step, image in enumerate(_iterates(task, validation.training), 1):
            yield Iterate(image, "tuning", tanh(step / _MOST_STEPS["fast"]) / 2)
            if step < mark:
                continue
            terms = validation.terms(image)
            # The norm of the change is about its standard error.
            if last is not None and (last - terms).sum() <= (last - terms).norm():
                break
            last, validated, steps, mark = terms, image, step, ceil(_RATIO * step)
            if mark > _MOST_STEPS[task.effort]:
                break
        task.choices["richardson_lucy"] = steps
    steps = task.choices["richardson_lucy"]
    for step, image in enumerate(islice(_iterates(task, task.data), steps), 1):
        yield Iterate(image, "solving", (1 + step / steps) / 2)
    return Outcome(image, image if validated is None else validated, {"steps": steps})


def _iterates(task: Task, data: Data) -> Iterator[Tensor]:
    assert data.floor is not None
    operator, growth = data.operator, task.noise.growth
    weights = 1.0 if data.weights is None else data.weights  # the counts weigh themselves
    pedestal = _TINY + _PEDESTAL * (growth.least**0.5 / task.units.scale if growth else data.sigma)
    floor = data.floor.expand(operator.signal_shape)
    counts = ((data.y - operator.forward(floor)) / weights + pedestal).clamp_min(0) * data.observed
    seen = operator.adjoint(data.observed / weights).clamp_min(0)
    damping = _BARELY_SEEN * seen.max()
    light = last = mean = (-floor).clamp_min(_TINY)  # the mean, at unit scale
    for step in count():
        ahead = light * (light / last).clamp(0.5, 2) ** (step / (step + 3))
        expected = (operator.forward(ahead) / weights).clamp_min(0) + pedestal
        gain = (operator.adjoint(counts / expected / weights) + damping) / (seen + damping)
        last, light = light, torch.clamp_min(ahead * gain, _TINY)
        mean = mean.lerp(light, min(1, _FRESH / (step + 1)))
        yield floor + mean

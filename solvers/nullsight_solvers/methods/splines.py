"""Smoothing splines across small holes: min ‖x − y‖² over the samples + λ⟨x, (−Δ)ᵖx⟩. For `auto`.

Priors on edges and patches flatten a smooth source that a hole cuts into; a spline carries its curvature on.
Held-out blocks of the holes' own size choose p, λ, and how much of it to take.
"""

from collections.abc import Generator
from dataclasses import replace

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.fitting import RELAXATION
from nullsight_solvers.grids import filtered, laplacian, mirror
from nullsight_solvers.holes import wide_holes
from nullsight_solvers.task import Iterate, Outcome, Steps, Task

# Each p and λ that is tried. A larger p is smoother, and a larger λ trusts the samples less.
_SPLINES = ((2, 0.02), (2, 0.2), (3, 0.03), (3, 0.2), (3, 1.0))
_STEPS = 40
# ADMM's penalty over the root of λ: more settles the samples sooner, less fills the holes.
_PENALTY = 0.2
_MARGIN = 8


def mend(task: Task, outcome: Outcome) -> Steps:
    """The outcome with its small holes filled, as far as that predicts better."""
    validation, validated = task.validation, outcome.validated
    assert validated is not None
    if "spline" not in task.choices:
        error, trials = validation.residual(validated) * validation.held, []
        for index, spline in enumerate(_SPLINES):
            change = ((yield from _fill(validation.training, spline, index)) - validated) * validation.held
            share = float((-(error * change).sum() / change.square().sum().clamp_min(1e-30)).clamp(0, 1))
            trials.append((float((error + share * change).square().sum()), spline, share, change))
        _, spline, share, change = min(trials, key=lambda trial: trial[0])
        task.choices["spline"], validated = (spline, share), validated + share * change
    spline, share = task.choices["spline"]
    filled = yield from _fill(task.data, spline, len(_SPLINES))
    holes, wide = 1 - task.data.observed, wide_holes(task.data.observed)
    image = outcome.image.lerp(filled, share * (holes * ~wide[0] if wide else holes))
    return replace(outcome, image=image, validated=validated).noting(spline={"share": share, "order": spline[0]})


def _fill(data: Data, spline: tuple[int, float], index: int) -> Generator[Iterate, None, Tensor]:
    (order, weight), shape = spline, data.y.shape[1:]
    widths = [(_MARGIN, next_fast_len(size + 2 * _MARGIN, real=True) - size - _MARGIN) for size in shape]
    y, observed, u = (mirror(x, widths) for x in (data.y, data.observed, data.first_guess))
    penalty, dual = _PENALTY * weight**0.5, torch.zeros_like(u)
    gain = penalty / (penalty + weight * laplacian(tuple(u.shape[1:]), u.device) ** order)
    for step in range(1, _STEPS + 1):
        x = filtered(u - dual, gain)
        target = u.lerp(x, RELAXATION) + dual
        u = target.lerp(y, observed / (1 + penalty))
        dual = target - u
        image = x[:, *(slice(_MARGIN, _MARGIN + size) for size in shape)]
        yield Iterate(image, "filling holes", (index + step / _STEPS) / (len(_SPLINES) + 1))
    return image

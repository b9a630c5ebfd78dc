"""Plug-and-play: ADMM with a denoiser in place of the prior's proximal step (Venkatakrishnan et al. 2013).

    x ← argmin ‖Ax − y‖² + (λ/s²)‖x − (v − u)‖²,    v ← denoise(x + u, s),    u ← u + x − v

It starts from the `tv` result, the level s falls from coarse to fine, and the iterates are averaged. If the
denoiser's model were right, λ would be σ². The paper's preset is its equation 8: x ← denoise(x − Aᵀ(Ax − y)),
a hundred times from zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from nullsight_core.schemas.methods import PnpOptions
from nullsight_solvers.channels import ChannelBasis
from nullsight_solvers.data import Data
from nullsight_solvers.denoisers import Denoiser, patch_side, self_taught
from nullsight_solvers.fitting import RELAXATION, Fit
from nullsight_solvers.methods.pilot import Pilot, pilot
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.task import Outcome, Steps, Task, portion
from nullsight_solvers.tuning import Path, tune


@dataclass(frozen=True)
class _Work:
    """Steps of a run. What is not measured settles more slowly, so each is a base plus a multiple of that share."""

    trial: tuple[int, int]
    final: tuple[int, int]
    stages: int


_WORK = {
    "fast": _Work((2, 2), (4, 4), 1),
    "balanced": _Work((6, 6), (14, 44), 4),
    "best": _Work((8, 8), (16, 175), 5),
}
_PAPER_STEPS = 100
# The usual λ over σ², and over the weight of `tv`, which stands in when σ is unknown or is not the only error.
_WEIGHT, _LEAST_WEIGHT = 0.72, 0.15
# Trials are close together, because under the best weight the denoiser soon starts to learn the noise.
_RATIO = 1.4
# The denoiser's level at unit scale: a high start fills holes with structure, a low end keeps detail.
_FIRST_LEVEL, _LAST_LEVEL, _LEAST_LEVEL = 0.6, 0.1, 0.03
# The share of a run spent at the last level.
_HOLD = 0.2
# Of the data's own ADMM, which is cheap beside the denoiser: at a run's first step, and at each later one.
_FIRST_SWEEPS, _SWEEPS = 20, 4

Run = Callable[[Data, float, int], Iterator[Tensor]]


def admm(task: Task, guide: Pilot, denoiser: Denoiser, data: Data, weight: float, steps: int) -> Iterator[Tensor]:
    fit = Fit(data)
    v = mean = fit.embed(guide.start(data))
    dual, penalty = torch.zeros_like(v), 1.0
    last = max(min(_LAST_LEVEL, 3 * data.sigma), _LEAST_LEVEL, data.sigma / 2)
    first = max(_FIRST_LEVEL * len(v) ** 0.5, last)
    for step in range(steps):
        level = last * (first / last) ** max(1 - step / max((1 - _HOLD) * (steps - 1), 1), 0)
        dual, penalty = dual * (penalty * level**2 / weight), weight / level**2
        x = fit.prox(data, fit.confine(v - dual), penalty, _SWEEPS if step else _FIRST_SWEEPS)
        target = v.lerp(x, RELAXATION) + dual
        # A trained denoiser has seen images with their phase.
        basis = ChannelBasis(v, task.is_complex and not task.model, rotate=False)
        v = basis.inverse(denoiser(basis.forward(target), level, basis.forward(v)))
        dual = target - v
        mean = mean.lerp(v, min(1, 4 / (step + 1)))  # weighs the later iterates more
        yield fit.crop(mean)


def proximal_gradient(
    task: Task, guide: Pilot, denoiser: Denoiser, data: Data, weight: float, steps: int
) -> Iterator[Tensor]:
    x, step_size = task.units.zero.expand(data.operator.signal_shape), 1 / data.operator.norm**2
    for _ in range(steps):
        x = x - step_size * data.operator.adjoint(data.operator.forward(x) - data.y)
        x = denoiser(x, (weight * step_size) ** 0.5, guide.start(data))
        yield x


class Restarts:
    """Each weight has a run of its own, because detail that a large weight has smoothed away does not come back."""

    def __init__(self, task: Task, run: Run, path: Path) -> None:
        self.task, self.run, self.path = task, run, path
        self.setting: tuple[bool, float] | None = None

    def step(self, data: Data, weight: float) -> Tensor:
        is_final = data is self.task.data
        if self.setting != (is_final, weight):
            self.setting = (is_final, weight)
            steps = self.path.final_steps if is_final else self.path.first_steps
            weight *= (data.sigma / self.task.data.sigma) ** 2  # a trial's data are noisier
            self.running = self.run(data, weight, steps)
        return next(self.running)


def pnp(task: Task, options: PnpOptions) -> Steps:
    if task.model:
        return (yield from plug(task, options, partial(_trained, network_for(task))))
    shape = task.data.operator.signal_shape
    side = options.patch_size or patch_side(shape)
    denoisers = self_taught(shape, "balanced" if options.preset == "paper" else task.effort, side, task.random())
    outcomes = []
    for done, (name, denoiser) in enumerate(denoisers.items()):
        own = replace(task, choices=task.choices.setdefault(name, {}))  # each has its own best weight
        steps = plug(own, options, denoiser)
        outcomes.append((yield from portion(steps, done / len(denoisers), (done + 1) / len(denoisers))))
    return _mean(outcomes).noting(patch_size=side)


def plug(task: Task, options: PnpOptions, denoiser: Denoiser) -> Steps:
    """Tune the loop for a denoiser, and run it."""
    guide = yield from portion(pilot(task), 0, 0.05)
    work, unseen = _WORK[task.effort], 1 - task.validation.seen_share
    if task.data.operator.row_spectrum is not None:
        unseen = 0  # every ray crosses the whole image, so what the denoiser adds is checked at once
    trial, final = (round(base + more * unseen) for base, more in (work.trial, work.final))
    loop = admm
    if options.preset == "paper":
        loop, trial, final = proximal_gradient, _PAPER_STEPS, _PAPER_STEPS
    usual = max(_WEIGHT * task.data.sigma**2, _LEAST_WEIGHT * guide.weight)
    is_blind = task.model is not None and task.model.card.architecture.kind == "dncnn"
    stages = 1 if is_blind and loop is proximal_gradient else work.stages  # there the weight does nothing
    path = Path(usual * (_RATIO if stages > 1 else 1), usual, _RATIO, trial, trial, final, stages, is_warm=False)
    solver = Restarts(task, partial(loop, task, guide, denoiser), path)
    return (yield from portion(tune(solver, task, path, options.weight), 0.05, 1))


def _trained(network: nn.Module, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
    return network(noisy[None], noisy.new_full((1,), level))[0]


def _mean(outcomes: list[Outcome]) -> Outcome:
    """Different denoisers err differently. The weight reported is the first one's."""
    validated = [outcome.validated for outcome in outcomes if outcome.validated is not None]
    image = torch.stack([outcome.image for outcome in outcomes]).mean(0)
    return replace(outcomes[0], image=image, validated=torch.stack(validated).mean(0))

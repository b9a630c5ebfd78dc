"""The one loop that trains every model: the budget, the curve, validation and checkpoints."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version
from math import inf, isfinite
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Model, Part, survey
from nullsight_core.schemas import Finding, InputError, Progress
from nullsight_core.schemas.models import ModelCard
from nullsight_core.schemas.report import CurvePoint
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers.driver import Cancelled, SolverError
from nullsight_solvers.host import reusing_memory
from nullsight_solvers.pipeline import default_device
from nullsight_solvers.randomness import Random, repeatable
from nullsight_solvers.training import losses
from nullsight_solvers.training.dictionaries import Cdl, Dictionary
from nullsight_solvers.training.learners import Learner, Turn
from nullsight_solvers.training.moi import Moi
from nullsight_solvers.training.optimisers import load_state, optimisers_for, save_state
from nullsight_solvers.training.pnp import Pnp
from nullsight_solvers.training.pool import Pool

_LEARNERS: dict[str, Callable[[Turn, Any], Learner]] = {"moi": Moi, "pnp": Pnp, "cdl": Cdl, "dictionary": Dictionary}
# The points of the curve, and the fewest steps between two, since each costs a validation.
_CURVE_POINTS, _FEWEST_STEPS = 40, 20
_SECONDS_BETWEEN_REPORTS = 0.25
# The learning rate rises for so many steps, holds, and falls to zero over the last share of the training.
_WARM_UP, _COOLING = 30, 0.7
# Of the weights, in units of the learning rate. More would keep a short training from learning.
_MOST_DECAY = 0.5
# Below any gradient's norm, so that every step counts alike, whichever loss and picture it has.
_CLIP = 1e-4
# Pixels that validation scores: more are steadier, and cost at every point of the curve.
_VALIDATED = 2**17
# Validation cannot see the operators' kernel, so earlier weights win only if the last are this much worse.
_OVERFIT = 0.1
_OVERFITTED = Finding(
    code="overfitted",
    message="The error on held-out measurements rose again, so the model has the weights from when it was lowest. "
    "More measurements would make a better model; more time would not.",
)


class Run:
    """Everything that a checkpoint holds."""

    def __init__(self, parts: Sequence[Part], recipe: TrainingRecipe, device: torch.device) -> None:
        self.recipe, self.options, self.device = recipe, recipe.method_options(), device
        self.started, self.steps = monotonic(), 0
        self.survey = survey(parts, recipe)
        rng = np.random.default_rng(recipe.seed)
        self.pool = Pool(parts, self.survey.items, self.options.loss == "supervised", device, rng)
        self.learner = _LEARNERS[recipe.method](self._turn(rng), self.options)
        self.optimisers = optimisers_for(self.learner, self.learner.rate)
        self.held = []
        if self.pool.can_validate:
            count = max(_VALIDATED // self.learner.pixels, 2)
            self.held = [self.learner.draw(self._turn(rng), held=True).batch for _ in range(count)]
        self.curve: list[CurvePoint] = []
        self.best: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []
        self.started = monotonic()  # reading a large collection must not use up the budget

    @property
    def seconds(self) -> float:
        return monotonic() - self.started

    @property
    def fraction(self) -> float:
        return min(self.steps / self.options.steps if self.options.steps else self.seconds / self.recipe.seconds, 1)

    def step(self) -> bool:
        """Take a step, and say whether it was the last."""
        turn = self._turn(np.random.default_rng([self.recipe.seed, self.steps]))
        self.steps += 1
        rate = self.learner.rate * min(self.steps / _WARM_UP, 1) * min((1 - turn.fraction) / _COOLING, 1)
        # Set by the steps that the budget seems to allow, so that a long training does not forget sooner.
        decay = min(self.learner.decay * turn.fraction / (self.steps * self.learner.rate), _MOST_DECAY)
        self.learner.zero_grad()
        with torch.enable_grad():
            loss = self.learner.loss(turn)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.learner.parameters(), _CLIP)
        for optimiser in self.optimisers:
            optimiser.param_groups[0].update(lr=rate, decay=decay)
            optimiser.step()
        self._losses.append(loss.detach())
        is_over = self.fraction == 1 or self.seconds >= self.recipe.seconds
        if is_over or (self.fraction * _CURVE_POINTS > len(self.curve) + 1 and len(self._losses) >= _FEWEST_STEPS):
            self._score()
        return is_over

    def _score(self) -> None:
        loss, validation = float(torch.stack(self._losses).mean()), self._validate()
        self._losses.clear()
        if not isfinite(loss + (validation or 0)):
            raise SolverError("the training diverged to non-finite values; leave its options out")
        if self.learner.is_used_as_validated and validation is not None and validation < self._least:
            self.best = {name: value.clone() for name, value in self.learner.network.state_dict().items()}
        self.curve.append(CurvePoint(step=self.steps, seconds=self.seconds, loss=loss, validation=validation))

    @property
    def _least(self) -> float:
        return min((point.validation for point in self.curve if point.validation is not None), default=inf)

    def _validate(self) -> float | None:
        random = Random(self.recipe.seed, self.device)
        self.learner.eval()
        errors = [float(losses.splitting(self.learner.estimate, batch, random)) for batch in self.held]
        self.learner.train()
        return float(np.mean(errors)) if errors else None

    def _turn(self, rng: np.random.Generator) -> Turn:
        return Turn(self.survey, self.pool, rng, Random(int(rng.integers(2**63)), self.device), self.fraction)

    def model(self) -> Model:
        last = self.curve[-1].validation
        if not self.best or last is None or last <= self._least + _OVERFIT * abs(self._least):
            return self._saved(self.learner.network.state_dict(), [])
        return self._saved(self.best, [_OVERFITTED])

    def checkpoint(self) -> Model:
        parts = {"learner": self.learner.state_dict(), "best": self.best, "optimisers": save_state(self.optimisers)}
        return self._saved({f"{part}/{name}": value for part in parts for name, value in parts[part].items()}, [])

    def resume(self, checkpoint: Model) -> None:
        card, ours = checkpoint.card, self._saved({}, []).card
        if any(getattr(card, name) != getattr(ours, name) for name in ("architecture", "operators", "recipe")):
            raise InputError("checkpoint: it belongs to another training")
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, array in checkpoint.weights.items():
            part, _, name = key.partition("/")
            parts[part][name] = torch.tensor(array, device=self.device)
        self.learner.load_state_dict(parts["learner"])
        load_state(self.optimisers, parts["optimisers"])
        self.best, self.curve, self.steps = parts["best"], list(card.curve), card.steps
        self.started = monotonic() - card.seconds

    def _saved(self, tensors: dict[str, Tensor], findings: list[Finding]) -> Model:
        card = ModelCard(
            method=self.recipe.method,
            architecture=self.learner.design,
            operators=list(dict.fromkeys(self.survey.keys)),
            recipe=self.recipe.model_dump(mode="json"),
            measurements=sum(self.survey.items),
            sigma=float(np.median([shelf.noise for shelf in self.pool.shelves])),
            relative_sigma=float(torch.cat([shelf.sigma for shelf in self.pool.shelves]).median()),
            steps=self.steps,
            seconds=self.seconds,
            curve=self.curve,
            findings=[*self.survey.analysis.findings, *findings],
            versions={name: version(name) for name in ("nullsight", "torch")},
        )
        return Model(card, {name: value.cpu().numpy().copy() for name, value in tensors.items()})


def train(
    parts: Sequence[Part],
    recipe: TrainingRecipe,
    *,
    device: torch.device | str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancelled: Callable[[], bool] | None = None,
    resume: Model | None = None,
    on_checkpoint: Callable[[Model], None] | None = None,
    checkpoint_seconds: float = 30,
) -> Model:
    """Learn a model from a collection. Given one of its checkpoints as `resume`, go on with what time was left.

    Raises `InputError`, `Cancelled` and `SolverError` as `reconstruct` does.
    """
    device = torch.device(device or default_device())
    with torch.no_grad(), repeatable(device), reusing_memory():
        run = Run(parts, recipe, device)
        if resume:
            run.resume(resume)
        reported, saved = -inf, monotonic()
        while True:
            if cancelled and cancelled():
                raise Cancelled
            is_over = run.step()
            if on_progress and (is_over or monotonic() - reported >= _SECONDS_BETWEEN_REPORTS):
                reported = monotonic()
                on_progress(Progress(stage="training", fraction=run.fraction, iteration=run.steps, curve=run.curve))
            if is_over:
                return run.model()
            if on_checkpoint and monotonic() - saved >= checkpoint_seconds:
                on_checkpoint(run.checkpoint())
                saved = monotonic()

"""Choosing a weight without the truth, for every method that has one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, exp, log, tanh
from typing import Protocol

from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.task import Iterate, Outcome, Steps, Task, portion

# The path ends once a stage gains less than this share of the risk.
_NEGLIGIBLE = 0.002
# A stage that gains this share is far from the best weight, so the next step is twice as long.
_STEEP = 0.4
# Only for the progress bar.
_USUAL_STAGES = 3


class Solver(Protocol):
    def step(self, data: Data, weight: float) -> Tensor: ...


@dataclass(frozen=True)
class Path:
    """Weights at unit scale, and the steps to take at them."""

    first: float
    """Surely too large."""
    usual: float
    """What the choice leans to, as far as the scores' own noise leaves it open."""
    ratio: float
    """Of one stage's weight to the next's."""
    first_steps: int
    steps: int
    final_steps: int
    """At the chosen weight, on all the data."""
    most_stages: int = 24
    is_warm: bool = True
    """Whether a stage starts from the last one's answer, so that a small weight is best reached by stages."""


class _Search:
    """The stages so far, each with its risk after the lean towards the usual weight."""

    def __init__(self, path: Path, weight: float, image: Tensor, terms: Tensor) -> None:
        self.path, self.best_image, self.terms = path, image, terms
        self.scores = [(weight, 0.0)]
        self.gain = _NEGLIGIBLE

    def add(self, weight: float, image: Tensor, terms: Tensor, risk: float) -> None:
        change, (previous, score) = terms - self.terms, self.scores[-1]
        distance = log((previous * weight) ** 0.5 / self.path.usual, self.path.ratio)
        # The norm of the change is about its standard error.
        fall = float(change.norm()) * min(max(distance, -1), 1) - float(change.sum())
        self.scores.append((weight, score - fall))
        self.terms, self.gain = terms, fall / max(abs(risk) + abs(fall), 1e-30)
        if fall > 0:
            self.best_image = image

    @property
    def is_over(self) -> bool:
        return self.gain < _NEGLIGIBLE or len(self.scores) == self.path.most_stages

    def lowest(self) -> float:
        """By a parabola in log weight through the best stage and its neighbours."""
        if len(self.scores) == 1 or self.gain > 0:
            return self.scores[-1][0]
        if len(self.scores) == 2:
            return self.scores[0][0]
        (a, left), (b, middle), (c, right) = ((log(weight), score) for weight, score in self.scores[-3:])
        before, after = (middle - left) / (b - a), (right - middle) / (c - b)
        return exp((a + b) / 2 + (c - a) / 2 * before / (before - after))


def tune(
    solver: Solver, task: Task, path: Path, weight: float | None, restart: Callable[[], None] | None = None
) -> Steps:
    """Lower the weight while the estimated error falls, or down to a given `weight`; then fit all the data.

    `weight`, and the one reported, are in the input's units. `restart` makes the solver forget the search, so
    that the last fit is the one that a tile gets.
    """
    name = type(solver).__name__ + " with a model" * bool(task.model)
    if name in task.choices:
        return (yield from _repeat(solver, task, path, task.choices[name], weight))
    validation = task.validation
    given = weight / task.units.weight if weight else 0.0
    usual_steps = path.first_steps + min(_USUAL_STAGES, path.most_stages - 1) * path.steps
    tuning_share = usual_steps / (usual_steps + path.final_steps)
    current = given if given and not path.is_warm else max(path.first, given)
    search, done = None, 0
    while True:
        for left in reversed(range(path.steps if search else path.first_steps)):
            image, done = solver.step(validation.training, current), done + 1
            fraction = tuning_share * tanh(done / usual_steps)
            if left:
                yield Iterate(image, "tuning", fraction)
        terms = validation.terms(image)
        risk = float(terms.sum()) - validation.floor
        yield Iterate(image, "tuning", fraction, risk)
        if search:
            search.add(current, image, terms, risk)
        search = search or _Search(path, current, image, terms)
        if current == given if given else search.is_over:
            break
        current = max(current / path.ratio ** (2 if search.gain > _STEEP else 1), given)
    chosen, validated = (given, image) if given else (search.lowest(), search.best_image)
    task.choices[name] = chosen
    if restart:
        restart()
        final = _repeat(solver, task, path, chosen, weight)
    else:
        final = _solve(solver, task, [chosen] * path.final_steps, weight)
    outcome = yield from portion(final, tuning_share, 1)
    return replace(outcome, validated=validated)


def _repeat(solver: Solver, task: Task, path: Path, chosen: float, weight: float | None) -> Steps:
    """Reach a weight that was chosen on another piece of the input, by a few of the same stages and no scores."""
    stages = min(ceil(log(max(path.first / chosen, 1), path.ratio**2)), _USUAL_STAGES) if path.is_warm else 0
    descent = [chosen * (path.first / chosen) ** (left / stages) for left in range(stages, 0, -1)]
    weights = [each for each in descent for _ in range(ceil(path.steps / 2))]
    return _solve(solver, task, weights + [chosen] * path.final_steps, weight)


def _solve(solver: Solver, task: Task, weights: list[float], given: float | None) -> Steps:
    for step, weight in enumerate(weights, 1):
        image = solver.step(task.data, weight)
        yield Iterate(image, "solving", step / len(weights))
    if task.data.is_exact and not given:  # the limit as the weight vanishes, which the steps only approach
        image = task.data.operator.prox(image, task.data.y, 0)
    return Outcome(image, image, {"weight": given or weights[-1] * task.units.weight})

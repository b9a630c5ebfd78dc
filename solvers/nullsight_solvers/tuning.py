"""Choosing a weight without the truth, for every method that has one."""

from collections.abc import Generator
from dataclasses import dataclass
from math import exp, log
from typing import Protocol

from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.task import Iterate, Task

# The path ends once a stage gains less than this share of the risk.
_NEGLIGIBLE = 0.002
# A stage that gains this share is far from the best weight, so the next step is twice as long.
_STEEP = 0.4
_MOST_STAGES = 24
# Only for the progress bar.
_USUAL_STAGES = 6


class Solver(Protocol):
    """Keeps its state, so that each weight starts from the last one's answer."""

    def step(self, data: Data, weight: float) -> Tensor: ...


@dataclass(frozen=True)
class Path:
    first: float
    """A weight that is surely too large."""
    ratio: float
    """Of one stage's weight to the next's."""
    steps: int
    """At each weight."""
    final_steps: int
    """At the chosen weight, on all the data."""


@dataclass(frozen=True)
class Tuned:
    image: Tensor
    validated: Tensor
    weight: float


def tune(solver: Solver, task: Task, path: Path, weight: float | None) -> Generator[Iterate, None, Tuned]:
    """Lower the weight while the estimated error falls, or down to a given `weight`; then fit all the data."""
    validation = task.validation
    tuning_share = _USUAL_STAGES * path.steps / (_USUAL_STAGES * path.steps + path.final_steps)
    scores: list[tuple[float, float]] = []
    current = max(path.first, weight or 0)
    for stage in range(_MOST_STAGES):
        for step in range(1, path.steps + 1):
            image = solver.step(validation.training, current)
            fraction = tuning_share * (1 - exp(-2 * (stage + step / path.steps) / _USUAL_STAGES))
            risk = validation.risk(image) if step == path.steps else None
            yield Iterate(image, "tuning", fraction, risk)
        assert risk is not None
        gain = (scores[-1][1] - risk) / max(abs(scores[-1][1]), 1e-30) if scores else _NEGLIGIBLE
        if weight or not scores or gain > 0:
            validated = image
        scores.append((current, risk))
        if current == weight or (not weight and gain < _NEGLIGIBLE):
            break
        current = max(current / path.ratio ** (2 if gain > _STEEP else 1), weight or 0)
    weight = weight or _lowest(scores)
    for step in range(1, path.final_steps + 1):
        image = solver.step(task.data, weight)
        yield Iterate(image, "solving", tuning_share + (1 - tuning_share) * step / path.final_steps)
    return Tuned(image, validated, weight)


def _lowest(scores: list[tuple[float, float]]) -> float:
    """The weight of least risk, by a parabola in log weight through the best stage and its neighbours."""
    best = min(range(len(scores)), key=lambda index: scores[index][1])
    if best in (0, len(scores) - 1):
        return scores[best][0]
    (a, left), (b, middle), (c, right) = ((log(weight), risk) for weight, risk in scores[best - 1 : best + 2])
    before, after = (middle - left) / (b - a), (right - middle) / (c - b)
    return exp((a + b) / 2 + (c - a) / 2 * before / (before - after))

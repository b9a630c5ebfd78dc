"""Where the learned priors start: the default `tv` result, with structure carried across its wide holes."""

from collections.abc import Generator
from dataclasses import dataclass

import torch
from torch import Tensor

from nullsight_core.schemas.methods import Regularised
from nullsight_solvers.data import Data
from nullsight_solvers.holes import extrapolate, wide_holes
from nullsight_solvers.methods.tv import tv
from nullsight_solvers.task import Iterate, Outcome, Steps, Task, portion

_FILLING_STEPS = {"fast": 30, "balanced": 90, "best": 200}


@dataclass(frozen=True)
class Pilot:
    task: Task
    outcome: Outcome

    @property
    def weight(self) -> float:
        """That of `tv` at unit scale, for one channel."""
        return self.outcome.parameters["weight"] / self.task.units.weight / len(self.outcome.image) ** 0.5

    def start(self, data: Data) -> Tensor:
        """The image that saw only these data, so that no held-out sample leaks into a score."""
        image = self.outcome.image if data is self.task.data else self.outcome.validated
        assert image is not None
        return image


def pilot(task: Task) -> Generator[Iterate, None, Pilot]:
    if "pilot" not in task.outcomes:
        task.outcomes["pilot"] = yield from _start(task)
    return Pilot(task, task.outcomes["pilot"])


def _start(task: Task) -> Steps:
    outcome = yield from portion(tv(task, Regularised()), 0, 0.5)
    found = wide_holes(task.data.observed) if task.only_masks else None
    if found is None or outcome.validated is None:
        return outcome
    steps = _FILLING_STEPS[task.effort]
    for step, filled in enumerate(extrapolate(outcome.validated, *found, steps), 1):
        yield Iterate(filled, "filling holes", 0.5 + 0.5 * step / steps)
    return Outcome(torch.where(found[0], filled, outcome.image), filled, outcome.parameters)

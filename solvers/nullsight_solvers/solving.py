"""Running a method over all of a problem: item by item, slice by slice, or tile by tile."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from nullsight_core.problem import Model, Problem
from nullsight_core.schemas import Array, Noise, Recipe
from nullsight_solvers.driver import Driver
from nullsight_solvers.grids import HOST
from nullsight_solvers.methods import METHODS
from nullsight_solvers.prepare import prepare
from nullsight_solvers.preview import show
from nullsight_solvers.solution import Solution, conclude, count_outliers, restore, survey_range
from nullsight_solvers.task import Outcome, Task
from nullsight_solvers.tiling import Tiling, most_typical


def count_runs(problem: Problem, tiling: Tiling | None) -> int:
    return len(problem.measurement) * (len(tiling) + 1 if tiling else 1)


@dataclass
class Job:
    problem: Problem
    level: Noise | None
    recipe: Recipe
    model: Model | None
    device: torch.device
    driver: Driver
    on_preview: Callable[[Array], None] | None
    runs: int = 0

    def solve(self, tiling: Tiling | None) -> list[Solution]:
        items = range(len(self.problem.measurement))
        if tiling:
            return [self._in_tiles(item, tiling) for item in items]
        if not self.problem.geometry.signal.sliced:
            return [self._whole(item)[1] for item in items]
        # The slices of one volume share their weights, or their texture would flicker from one to the next.
        problem = self.problem
        first = most_typical(
            replace(problem, measurement=problem.measurement[item, None], observed=problem.observed[item, None])
            for item in items
        )
        like, solution = self._whole(first)
        others = (self._whole(item, like)[1] for item in items if item != first)
        solutions = [replace(other, parameters=solution.parameters, atoms=None) for other in others]
        return [*solutions[:first], solution, *solutions[first:]]

    def _whole(self, item: int, like: Task | None = None) -> tuple[Task, Solution]:
        task, outcome = self._run(self.problem, item, like)
        return task, conclude(self.problem, item, task, outcome)

    def _in_tiles(self, item: int, tiling: Tiling) -> Solution:
        problem, geometry = self.problem, self.problem.geometry
        sample = tiling.typical(problem, item)
        like, outcome = self._run(sample, 0, None)
        solution = conclude(sample, 0, like, outcome)
        canvas = np.zeros((geometry.signal.channels, *geometry.signal.spatial), solution.image.dtype)
        guess, outliers = None if geometry.is_image else np.zeros_like(canvas), 0
        for tile in tiling:
            piece = tiling.cut(problem, item, tile)
            if piece.observed[0].reshape(len(canvas), -1).any(1).all():
                task, outcome = self._run(piece, 0, like)
                image = restore(task, outcome.image)
                outliers += count_outliers(piece, 0, task, tiling.own(tile))
                if guess is not None:
                    tiling.add(guess, tile, restore(task, task.data.first_guess))
                del task, outcome
            else:  # nothing is known here but the picture's usual level
                level = solution.image.mean(tuple(range(1, canvas.ndim)), keepdims=True)
                image = np.broadcast_to(level, (len(canvas), *piece.geometry.signal.spatial))
            tiling.add(canvas, tile, image)
        # On the host, since the whole frame may not fit on the device.
        seen = survey_range(problem, item, like.cutoff, HOST)
        return replace(solution, image=canvas, first_guess=guess, range=seen, outliers=outliers, tiles=len(tiling))

    def _run(self, problem: Problem, item: int, like: Task | None) -> tuple[Task, Outcome]:
        task = prepare(problem, item, self.level, self.recipe, self.device, self.model, like)
        preview = partial(show, self.on_preview, task) if self.on_preview else None
        outcome = self.driver.run(METHODS[self.recipe.method](task, self.recipe.method_options()), self.runs, preview)
        self.runs += 1
        return task, replace(outcome, validated=None) if like else outcome

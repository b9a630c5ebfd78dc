"""The one way from a measurement to a result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from nullsight_core.problem import Model, Result, build_problem, check_model
from nullsight_core.schemas import Array, Noise, OperatorSpec, Progress, Recipe, parse_operator
from nullsight_solvers.diagnostics.report import Request, assemble
from nullsight_solvers.driver import Driver
from nullsight_solvers.methods import METHODS
from nullsight_solvers.prepare import prepare
from nullsight_solvers.preview import show
from nullsight_solvers.randomness import repeatable
from nullsight_solvers.solution import conclude


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def reconstruct(
    measurement: Array,
    spec: OperatorSpec | dict[str, Any],
    recipe: Recipe | None = None,
    *,
    reference: Array | None = None,
    model: Model | None = None,
    device: torch.device | str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_preview: Callable[[Array], None] | None = None,
    cancelled: Callable[[], bool] | None = None,
    time_limit: float | None = None,
) -> Result:
    """Reconstruct the signal behind a measurement. The reference is used for the report's scores alone.

    Raises `InputError` for bad input, `Cancelled` once `cancelled()` is true, and `SolverError` if the method
    diverges. After `time_limit` seconds the best iterate so far is returned. Twice a second, `on_preview` is given a
    small picture of the current iterate, as (Y, X) or (Y, X, 3).
    """
    spec, recipe = parse_operator(spec), recipe or Recipe()
    problem = build_problem(measurement, spec, recipe, reference)
    check_model(model.card if model else None, spec, problem, recipe)
    driver = Driver(len(problem.measurement), on_progress, cancelled, time_limit)
    level = spec.noise if isinstance(spec.noise, Noise) else None
    solutions = []
    device = torch.device(device or default_device())
    with torch.no_grad(), repeatable(device):
        for item in range(driver.items):
            task = replace(prepare(problem, item, level, recipe, device), model=model)
            preview = partial(show, on_preview, task) if on_preview else None
            outcome = driver.run(METHODS[recipe.method](task, recipe.method_options()), item, preview)
            solutions.append(conclude(problem.geometry, task, outcome))
        return assemble(Request(measurement, spec, recipe, reference), problem, solutions, driver)

"""The one way from a measurement to a result."""

from collections.abc import Callable
from typing import Any

import torch

from nullsight_core.problem import Model, Result, build_problem, calibrate, check_model
from nullsight_core.schemas import Array, Noise, OperatorSpec, Progress, Recipe, parse_operator
from nullsight_solvers.diagnostics.report import Request, assemble
from nullsight_solvers.driver import Driver
from nullsight_solvers.host import reusing_memory
from nullsight_solvers.planning import plan_tiles
from nullsight_solvers.randomness import repeatable
from nullsight_solvers.solving import Job, count_runs

# Up to so many samples, the allocator reuses its memory unasked.
_SMALL = 2**15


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
    memory: int | None = None,
) -> Result:
    """Reconstruct the signal behind a measurement. The reference is used for the report's scores alone.

    Raises `InputError` for bad input, `Cancelled` once `cancelled()` is true, and `SolverError` if the method
    diverges. After `time_limit` seconds the best iterate so far is returned. Twice a second, `on_preview` is given a
    small picture of the current iterate, as (Y, X) or (Y, X, 3).

    `memory` is the bytes that the solver may use on its device. A larger picture is solved in tiles, and what
    cannot be made to fit raises `InputError`. By default a GPU tiles past 40%, and a processor past 1.5 GiB or
    wherever tiles are quicker.
    """
    spec, recipe = parse_operator(spec), recipe or Recipe()
    problem = build_problem(measurement, spec, recipe, reference)
    check_model(model.card if model else None, spec, problem, recipe)
    device = torch.device(device or default_device())
    tiling = plan_tiles(problem, recipe, device, memory)
    driver = Driver(count_runs(problem, tiling), on_progress, cancelled, time_limit)
    problem = calibrate(problem)
    level = spec.noise if isinstance(spec.noise, Noise) else None
    with torch.no_grad(), repeatable(device), reusing_memory(problem.measurement.size > _SMALL):
        solutions = Job(problem, level, recipe, model, device, driver, on_preview).solve(tiling)
        return assemble(Request(measurement, spec, recipe, reference, device), problem, solutions, driver)

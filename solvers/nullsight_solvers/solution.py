"""One item's outcome, brought back to the host and to the input's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Problem
from nullsight_core.schemas import Array
from nullsight_solvers.complexes import join_complex, split_complex
from nullsight_solvers.diagnostics.spectra import Rings
from nullsight_solvers.grids import Region
from nullsight_solvers.noise_model import NoiseModel
from nullsight_solvers.operators import Projection, as_tensor, build_frame_operator
from nullsight_solvers.prepare import observed_channels
from nullsight_solvers.task import Outcome, Task
from nullsight_solvers.units import unit_gain


@dataclass(frozen=True)
class Range:
    """What the operator sees of the frame."""

    projection: Projection
    transfer: Tensor
    coverage: Tensor
    """The share of each ring of frequencies that is in the range."""
    device: torch.device


@dataclass(frozen=True)
class Solution:
    """Arrays are (channel, *spatial)."""

    image: Array
    first_guess: Array | None
    """Where the measurement is no picture."""
    atoms: Array | None
    parameters: dict[str, Any]
    converged: bool
    noise: NoiseModel
    noise_ratio: float
    heldout_error: float | None
    misfit: float
    """Of a picture with a floor, in deviations of the noise; else zero."""
    range: Range
    outliers: int
    tiles: int = 1

    def project(self, x: Array) -> Array:
        """The part of x in the operator's range."""
        is_complex, projection = np.iscomplexobj(self.image), self.range.projection
        if projection.fraction == 1:
            return x
        if np.iscomplexobj(x) and not is_complex:
            return self.project(x.real) + 1j * self.project(x.imag)
        size = float(np.abs(x).max()) or 1.0  # squares of raw values may not fit float32
        channels = split_complex(x / size + 0j if is_complex else x / size)
        seen = projection.apply(as_tensor(channels, self.range.device)).cpu().numpy() * size
        return join_complex(seen) if is_complex else seen


def restore(task: Task, x: Tensor) -> Array:
    """An iterate cropped to the frame, in the input's units."""
    raw = task.units.raw(task.data.lift(x)[:, *task.frame])
    if task.is_stabilised and task.noise.growth:
        raw = task.noise.growth.restore(raw, task.units.raw(task.data.y), task.data.observed)
    values = raw.float().cpu().numpy()
    return join_complex(values) if task.is_complex else values


def conclude(problem: Problem, item: int, task: Task, outcome: Outcome) -> Solution:
    data, units = task.data, task.units
    error = None if outcome.validated is None else task.validation.heldout_error(outcome.validated)
    return Solution(
        image=restore(task, outcome.image),
        first_guess=None if data.is_image else restore(task, data.first_guess),
        atoms=None if outcome.atoms is None else outcome.atoms.cpu().numpy(),
        parameters=outcome.parameters,
        converged=outcome.converged,
        noise=task.noise,
        noise_ratio=task.noise.sigma / units.measurement,
        heldout_error=None if error is None else error * units.measurement**2,
        misfit=data.misfit(outcome.image) if data.is_image and data.floor is not None else 0.0,
        range=survey_range(problem, item, task.cutoff, data.y.device),
        outliers=count_outliers(problem, item, task),
    )


def survey_range(problem: Problem, item: int, cutoff: float, device: torch.device) -> Range:
    geometry = problem.geometry.for_item(item)
    observed = observed_channels(problem, item, device)
    operator = build_frame_operator(unit_gain(geometry)[0] if geometry.rays else geometry, observed)
    projection, rings = operator.range_projection(cutoff), Rings(geometry.signal.spatial, device)
    transfer, coverage = rings.gains(operator.signal_shape[0], operator.gram, projection.apply)
    return Range(projection, transfer, coverage, device)


def count_outliers(problem: Problem, item: int, task: Task, region: Region = ()) -> int:
    """The samples that were measured, and that `prepare` left out."""
    used = int(task.data.observed[:, *region].count_nonzero()) // (1 + task.is_complex)
    return max(int(problem.observed[item][:, *region].sum()) - used, 0)

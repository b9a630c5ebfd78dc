"""Filling in what a spec leaves as "estimate", from the measurement."""

from dataclasses import replace

import numpy as np

from nullsight_core.problem.coils import espirit
from nullsight_core.problem.problem import Problem
from nullsight_core.problem.stages import Coils
from nullsight_core.problem.tomography import air_level, find_center
from nullsight_core.schemas import Array

# Samples averaged to find the background: more have less noise, fewer fit between the sources.
_PATCH_SAMPLES = 64
# The darkest share of those patches, which may be faults.
_DARKEST = 0.01


def calibrate(problem: Problem) -> Problem:
    """The problem with its coil maps, centre of rotation and background known, and so ready for an operator.

    It raises nothing, since `build_problem` made the checks, and it leaves a calibrated problem as it is.
    """
    geometry, values, observed = problem.geometry, problem.measurement, problem.observed
    background = problem.background
    if isinstance(background, str):
        level = air_level if geometry.rays else _darkest_level
        background = np.array([list(map(level, *item)) for item in zip(values, observed, strict=True)])
        if geometry.rays:
            values = np.where(observed, values - background[..., None, None].astype(values.dtype), 0)
    if geometry.coils and geometry.coils.maps is None:
        maps = [espirit(k_space, seen.all(0)) for k_space, seen in zip(values, observed, strict=True)]
        geometry = geometry.with_stage(Coils(np.stack(maps)))
    if (rays := geometry.rays) and rays.center == "estimate":
        geometry = geometry.with_stage(replace(rays, center=find_center(values, observed, rays.angles)))
    return replace(problem, geometry=geometry, measurement=values, background=background)


def _darkest_level(picture: Array, observed: Array) -> float:
    side = round(_PATCH_SAMPLES ** (1 / max(sum(size > 1 for size in picture.shape), 1)))
    sums, counts = picture, observed
    for axis, size in enumerate(picture.shape):
        sums, counts = (np.add.reduceat(x, np.arange(0, size, side), axis, np.float64) for x in (sums, counts))
    full = 2 * counts >= counts.max()
    return float(np.quantile(sums[full] / counts[full], _DARKEST))

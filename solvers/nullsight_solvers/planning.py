"""Whether to solve a problem whole or in tiles: to fit in memory or, on a processor, in its cache."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
import torch

from nullsight_core.problem import Problem, stages
from nullsight_core.schemas import InputError, Recipe
from nullsight_solvers import memory
from nullsight_solvers.grids import Shape
from nullsight_solvers.holes import wide_holes
from nullsight_solvers.tiling import Tiling, single_tile

# Tiles with so many values of the signal stay near the cache, and only one is tuned. That pays from two of them on.
_QUICK_VALUES = (2**18, 2**19, 2**20)
# It does not if their margins make them this much larger than the picture; then the next size is tried.
_LARGEST_OVERLAP = 1.35


def plan_tiles(problem: Problem, recipe: Recipe, device: torch.device, limit: int | None) -> Tiling | None:
    """None to solve each item whole. Raises `InputError` if nothing fits in `limit` bytes, or in the device."""
    need = partial(memory.estimate, problem.geometry, recipe, np.iscomplexobj(problem.measurement))
    budget, least = limit or memory.default_budget(device), need()
    whole = single_tile(problem)

    def fits(shape: Shape) -> bool:
        return need(shape) <= budget

    if whole and not limit and device.type == "cpu" and (quick := _quick_tiles(problem, recipe, whole, fits)):
        return quick
    if least <= budget:
        return None
    tiling = whole.finer(fits) if whole else None
    if tiling and need(tiling.largest) < least:
        least = need(tiling.largest)
    else:
        tiling = None
    if least > (most := limit or memory.capacity(device)):
        raise InputError(
            f"measurement: {recipe.method} needs about {least / 1e6:,.0f} MB for it, and may use {most / 1e6:,.0f} MB; "
            "crop the measurement or the kernel, or choose tv, which needs less than the learned priors"
        )
    return tiling


def _quick_tiles(problem: Problem, recipe: Recipe, whole: Tiling, fits: Callable[[Shape], bool]) -> Tiling | None:
    """Only where a tile knows as much as the whole: not across wide holes, nor where a known boundary helps."""
    geometry = problem.geometry
    pixels = prod(geometry.measured.spatial)
    each = (
        geometry.signal.channels * (1 + np.iscomplexobj(problem.measurement)) * prod(geometry.signal.spatial) / pixels
    )
    has_boundary = any(isinstance(stage, stages.Filter) and stage.boundary != "unknown" for stage in geometry.stages)
    is_direct = recipe.method == "moi" or (
        recipe.method == "pseudoinverse" and (geometry.is_fourier or not geometry.stages)
    )
    sizes = [] if has_boundary or is_direct else [most for most in _QUICK_VALUES if each * pixels > 2 * most]

    def is_small(most: int, shape: Shape) -> bool:
        return each * prod(shape) <= most and fits(shape)

    for tiling in (whole.finer(partial(is_small, most)) for most in sizes):
        if len(tiling) * prod(tiling.largest) <= _LARGEST_OVERLAP * pixels and fits(tiling.largest):
            return None if _has_wide_holes(problem) else tiling
    return None


def _has_wide_holes(problem: Problem) -> bool:
    return problem.geometry.is_image and any(wide_holes(torch.from_numpy(item)) for item in problem.observed)

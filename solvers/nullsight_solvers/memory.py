"""How much memory a reconstruction needs, and how much it may have."""

import os
from math import prod

import torch

from nullsight_core.problem import Geometry, stages
from nullsight_core.schemas import Recipe
from nullsight_solvers.grids import Shape

# Past this, a processor works in tiles: they cost a little overlap, and leave the machine room for other jobs.
_HOST_BUDGET = 3 * 2**29
# The share of a GPU's memory for one reconstruction. A training may be running beside it.
_DEVICE_SHARE = 0.4
# Peak bytes for each value of the solver's grid, as measured on a blur, with the allocator's waste.
_BYTES = {"pseudoinverse": 150, "tv": 200, "wavelet": 800, "cdl": 1400, "pnp": 900, "auto": 1500}
_BYTES_OF_A_NETWORK, _BYTES_OF_THE_PAPERS = 2000, 12_000
# For each measured value, where the operator makes it a different size from the signal.
_BYTES_OF_K_SPACE, _BYTES_OF_A_SINOGRAM = 100, 700


def default_budget(device: torch.device) -> int:
    """It does not depend on what is free at the moment, so that the same job always has the same tiles."""
    return int(_DEVICE_SHARE * capacity(device)) if device.type == "cuda" else _HOST_BUDGET


def capacity(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def estimate(geometry: Geometry, recipe: Recipe, is_complex: bool, measured: Shape | None = None) -> int:
    """Bytes at the peak, for one item, or for a tile of a picture with that `measured` shape."""
    grid = measured = measured or geometry.measured.spatial
    for stage in reversed(geometry.stages):
        is_padded = isinstance(stage, stages.Filter) and (
            stage.boundary != "periodic" or measured != geometry.shapes[-1]
        )
        grid = stage.reach(grid) if isinstance(stage, stages.Filter) and is_padded else stage.signal_shape(grid)
    each = _BYTES.get(recipe.method, _BYTES_OF_A_NETWORK)
    if recipe.method == "auto" and recipe.effort == "best":
        each = _BYTES_OF_A_NETWORK
    if recipe.options.get("preset") == "paper" and recipe.method in ("dip", "cdl"):
        each = _BYTES_OF_THE_PAPERS
    if len(grid) == 3 and recipe.method == "wavelet":
        each *= 2  # seven bands a level, not three
    total = each * geometry.signal.channels * prod(grid)
    if not geometry.is_image:
        total += (
            (_BYTES_OF_A_SINOGRAM if geometry.rays else _BYTES_OF_K_SPACE) * geometry.measured.channels * prod(measured)
        )
    return total * (1 + is_complex)

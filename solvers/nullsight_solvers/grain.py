"""Noise, less the scene's own grain. One picture can hardly tell the two apart, but many from one instrument can."""

import torch
from torch import Tensor

from nullsight_core.problem import Geometry
from nullsight_solvers.batches import Batch
from nullsight_solvers.noise import measure_blocks, noise_in_picture
from nullsight_solvers.noise_model import noise_level

# Items whose noise is measured, at some milliseconds each. The others get their median.
_MOST_MEASURED = 512
# The instrument's noise is in every item, so this quantile of their levels is noise in any of them.
_FLOOR = 0.1
# In the quietest blocks, white noise has this much energy at low frequencies for each unit at high ones.
_WHITE_SLOPE = 0.6
# Of the energy past that, grain has up to this share at high frequencies too.
_GRAIN_SLOPE = 0.5


def noise_levels(geometry: Geometry, batch: Batch) -> Tensor:
    """Of each item of a file. `batch.sigma` is one in the file's units."""
    pairs = zip(batch.y[:_MOST_MEASURED], batch.observed, strict=False)
    unit, others = batch.sigma[:_MOST_MEASURED], batch.sigma[_MOST_MEASURED:]
    if geometry.stages:
        sigma = unit.new_tensor([noise_level(geometry, y, observed) for y, observed in pairs])
    else:
        level, white = unit.new_tensor([level_and_white(y, observed) for y, observed in pairs]).T
        sigma = (unit * (level / unit).quantile(_FLOOR)).clamp(white, level)
    return torch.cat([sigma, (sigma / unit).median() * others])


def level_and_white(y: Tensor, observed: Tensor) -> tuple[float, float]:
    """A picture's usual estimate; and that less any grain, whose spectrum falls where that of noise is flat."""
    blocks = measure_blocks(y, observed)
    level, texture = (noise_in_picture(each) for each in (blocks, blocks._replace(noise=blocks.texture)))
    grain = _GRAIN_SLOPE * max(texture**2 - _WHITE_SLOPE * level**2, 0)
    return level, max(level**2 - grain, 0) ** 0.5

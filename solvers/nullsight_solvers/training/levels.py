"""The noise in each item of a file. One picture cannot tell noise from fine texture, but many can."""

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


def noise_levels(geometry: Geometry, batch: Batch) -> tuple[Tensor, Tensor]:
    """Each item's level as a reconstruction would estimate it, and how much of that is surely noise.

    `batch.sigma` is one in the file's units.
    """
    pairs = zip(batch.y[:_MOST_MEASURED], batch.observed, strict=False)
    unit, others = batch.sigma[:_MOST_MEASURED], batch.sigma[_MOST_MEASURED:]
    level, white = unit.new_tensor([_levels(geometry, y, observed) for y, observed in pairs]).T
    believed = torch.maximum(white, unit * (level / unit).quantile(_FLOOR)).minimum(level)
    told, believed = (torch.cat([each, (each / unit).median() * others]) for each in (level, believed))
    return told, believed


def _levels(geometry: Geometry, y: Tensor, observed: Tensor) -> tuple[float, float]:
    """The usual estimate; and that less any grain, whose spectrum falls where that of noise is flat."""
    if geometry.stages:
        return (level := noise_level(geometry, y, observed)), level
    blocks = measure_blocks(y, observed)
    level, texture = (noise_in_picture(each) for each in (blocks, blocks._replace(noise=blocks.texture)))
    grain = _GRAIN_SLOPE * max(texture**2 - _WHITE_SLOPE * level**2, 0)
    return level, max(level**2 - grain, 0) ** 0.5

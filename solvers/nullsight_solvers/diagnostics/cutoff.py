"""The gain below which an operator leaves the signal under the noise."""

import torch

from nullsight_core.problem import Geometry, stages
from nullsight_solvers.data import Data
from nullsight_solvers.diagnostics.spectra import Rings
from nullsight_solvers.filling import filled_in
from nullsight_solvers.operators.chain import steps_of
from nullsight_solvers.operators.convolution import Convolution

_RINGS = 32
# Float32 rounding swamps a smaller gain, and a larger cutoff would leave hardly any range.
_LIMITS = (1e-6, 0.5)


def range_cutoff(geometry: Geometry, data: Data) -> float:
    """σ over the signal's amplitude, at the last frequency where the measurement shows that amplitude."""
    blurs = [step for step in steps_of(data.operator) if isinstance(step, Convolution)]
    cutoff = data.sigma
    if blurs and geometry.is_image:
        rings = Rings(tuple(data.y.shape[1:]), data.y.device, _RINGS)
        filled = filled_in(data.y, data.observed)
        signal = rings.power(filled) - data.sigma**2
        lost = torch.nonzero(signal[1:] < data.sigma**2)
        ring = int(lost[0]) + 1 if len(lost) else len(signal) - 1
        # Sampling more coarsely than the signal puts the measurement's frequencies lower on its grid.
        coarser = min(stage.factor for stage in geometry.stages if isinstance(stage, stages.Filter))
        gain = _power_gain(blurs[0], float(rings.frequency[ring]) / min(coarser))
        cutoff = data.sigma * (gain / max(float(signal[ring]), data.sigma**2)) ** 0.5
    return min(max(cutoff, _LIMITS[0]), _LIMITS[1])


def _power_gain(blur: Convolution, frequency: float) -> float:
    rings = Rings(blur.grid, blur.device, _RINGS)
    return float(rings.mean(blur.power)[(rings.frequency - frequency).abs().argmin()]) / blur.norm**2

"""What kind of noise a measurement has. It is white and even unless the data clearly say otherwise."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from nullsight_core.problem import Geometry, stages
from nullsight_core.schemas import Noise
from nullsight_solvers import noise
from nullsight_solvers.correlation import Correlation, find_correlation
from nullsight_solvers.data import ROUNDING
from nullsight_solvers.growth import Growth, find_growth
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.units import Units

# The block estimate is the steadier, so the spectral one replaces it only when it is clearly lower.
_CLEARLY_LOWER = 0.85
# A blur has emptied the highest frequencies if it leaves them this share of the noise's power.
_EMPTIED = 0.01
# In a complete scan, noise fainter than this cannot be told from the image's own grain, which is data.
_GRAIN = 0.03
# A given level is that of the correlated noise found, if they are within this ratio.
_AGREEMENT = 1.4


@dataclass(frozen=True)
class NoiseModel:
    sigma: float
    """A sample's deviation in the measurement's units; the root of the mean variance, if that grows."""
    growth: Growth | None = None
    correlation: Correlation | None = None
    is_given: bool = False


def describe_noise(
    geometry: Geometry, y: Tensor, observed: Tensor, units: Units, given: Noise | None, background: float
) -> NoiseModel:
    """Of y at unit scale. A given gain counts the signal from `background`."""
    scale = units.measurement
    if not geometry.is_image or (given and not (given.sigma or given.gain)):
        return NoiseModel(given.sigma if given else scale * noise_level(geometry, y, observed))
    if given:
        sigma, growth = given.sigma, None
        if given.gain:
            signal = float(((units.raw(y) - background) * observed).sum() / observed.sum())
            variance = given.sigma**2 + given.gain * max(signal, given.gain / y.numel())
            growth = Growth(given.sigma**2, given.gain, background, variance)
    else:
        blocks = noise.measure_blocks(y, observed)
        # A stack's planes are far apart, so a flat block has less signal at its high frequencies than a cube.
        depth = y.shape[1] if y.ndim == 4 else 1
        flat = noise.measure_blocks(y.flatten(0, 1), observed.flatten(0, 1)) if depth > 1 else blocks
        growth = find_growth(flat, scale, units.offset.repeat_interleave(depth, 0))
        sigma = scale * _level_in_picture(geometry, y, observed, blocks)
    if growth:
        sigma, y = growth.mean**0.5, (growth.stabilise(units.raw(y)) - growth.stabilise(units.offset)) / scale
    blurs = [stage for stage in geometry.stages if isinstance(stage, stages.Filter) and max(stage.factor) == 1]
    found = find_correlation(y, observed, blurs[-1].kernel if blurs else None)
    if not found or (given and not 1 / _AGREEMENT < scale * found[1] / sigma < _AGREEMENT):
        return NoiseModel(sigma, growth)
    level = sigma if given else scale * found[1]
    return NoiseModel(level, growth and growth.scaled((level / sigma) ** 2), found[0])


def noise_level(geometry: Geometry, y: Tensor, observed: Tensor) -> float:
    """The deviation of y's noise, taken to be white and even."""
    if geometry.is_fourier:
        sigma = noise.noise_in_k_space(y, observed)
        if observed.all() and len(geometry.stages) == 1:
            picture = Fourier(tuple(y.shape), y.device).adjoint(y)
            sigma = min(sigma, noise.noise_in_picture(noise.measure_blocks(picture, observed)))
            return sigma if sigma > _GRAIN else ROUNDING
        return sigma
    if geometry.rays:  # neighbouring projections may be far apart, so each is a signal of its own
        lines = y.flatten(0, 1), observed.flatten(0, 1)
        # With no air in view, no block is free of signal; but a projection has little at its highest frequencies.
        sigma, bound = noise.noise_in_picture(noise.measure_blocks(*lines)), noise.noise_past_blur(*lines)
        return bound if bound < _CLEARLY_LOWER * sigma else sigma
    if not geometry.is_image:
        return 0.0  # a matrix's noise looks like its signal; held-out samples alone tune the methods
    return _level_in_picture(geometry, y, observed, noise.measure_blocks(y, observed))


def _level_in_picture(geometry: Geometry, y: Tensor, observed: Tensor, blocks: noise.Blocks) -> float:
    sigma = noise.noise_in_picture(blocks)
    if any(isinstance(stage, stages.Filter) for stage in geometry.stages):
        bound = noise.noise_past_blur(y, observed)
        # Where a blur leaves nothing up there, the bound is the mean of a noise that may be uneven.
        is_exact = bool(observed.all()) and _passed_at_the_top(geometry) < _EMPTIED * bound**2
        if is_exact and sigma < _CLEARLY_LOWER * bound:
            return bound
        return bound if bound < _CLEARLY_LOWER * sigma or not sigma else sigma
    return sigma


def _passed_at_the_top(geometry: Geometry) -> float:
    """The last stage's power gain at the highest frequency, if it is a blur."""
    last = geometry.stages[-1]
    if not isinstance(last, stages.Filter) or max(last.factor) > 1:
        return 1.0
    return float((last.kernel * (-1.0) ** sum(np.ix_(*map(np.arange, last.kernel.shape)))).sum() ** 2)

"""Noise that grows with the signal, as photon noise does: finding it, and making it even."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nullsight_core.schemas import Array
from nullsight_solvers.grids import smooth
from nullsight_solvers.noise import Blocks

# Blocks are ranked by brightness and cut here: finely at the top, since many pictures are mostly dark.
_CUTS = (0.15, 0.3, 0.45, 0.6, 0.72, 0.82, 0.9, 0.95)
_FEWEST_BLOCKS = 150
# From the darkest to the brightest, a variance that grows less is served as well by one level.
_LEAST_RATIO = 2.0
# How far the variance may stray from a line, and the typical block from the quiet ones. Texture strays further.
_MISFIT, _SCATTER = 0.15, 1.3
# No sample is trusted more than if it had this share of the mean variance.
_LEAST_SHARE = 0.02
# Pixels that a local level is averaged over: more are steadier, fewer follow small sources.
_LEVEL_SIGMA, _BIAS_SIGMA = 1.0, 3.0


@dataclass(frozen=True)
class Growth:
    """The variance is `least + gain·(signal − origin)`, and `mean` over the picture. All in the input's units."""

    least: float
    gain: float
    origin: float
    mean: float

    def scaled(self, factor: float) -> "Growth":
        return Growth(factor * self.least, factor * self.gain, self.origin, factor * self.mean)

    def relative_variance(self, values: Tensor, observed: Tensor) -> Tensor:
        """At each sample, over the mean. It is read from the neighbourhood, so as not to follow the noise."""
        above = ((values - self.origin) * (self.gain / self.mean)).float()
        return (local_mean(above, observed, _LEVEL_SIGMA).clamp_min(0) + self.least / self.mean).clamp_min(_LEAST_SHARE)

    def stabilise(self, values: Tensor) -> Tensor:
        """The generalised Anscombe transform, scaled to leave the variance `mean` everywhere.

        It goes on as a line where the root would steepen without bound, and so can be undone.
        """
        variance = (self._at_origin + self.gain * (values - self.origin)) / self.mean
        root = variance.clamp_min(self._knee).sqrt()
        return (root + variance / root) * (self.mean / self.gain)

    def restore(self, estimate: Tensor, stabilised: Tensor, observed: Tensor) -> Tensor:
        """Undo `stabilise` for an estimate made from the `stabilised` samples, and keep their flux.

        The mean of a root is less than the root of the mean, by an amount in proportion to the noise removed.
        """
        values = self._inverse(estimate)
        bias = local_mean(((estimate - stabilised).square() / self.mean).float(), observed, _BIAS_SIGMA).double()
        axes = tuple(range(1, values.ndim))
        lost, room = ((x * observed).sum(axes, keepdim=True) for x in (self._inverse(stabilised) - values, bias))
        return values + bias * (lost / room.clamp_min(1e-30)).clamp(0, self.gain / 2)

    def _inverse(self, stabilised: Tensor) -> Tensor:
        twice = stabilised * (self.gain / self.mean)
        root = (twice / 2).clamp_min(self._knee**0.5)
        return self.origin + (root * (twice - root) * self.mean - self._at_origin) / self.gain

    @property
    def _at_origin(self) -> float:
        return self.least + 3 / 8 * self.gain**2

    @property
    def _knee(self) -> float:
        return max(self._at_origin / self.mean, _LEAST_SHARE) / 4


def find_growth(blocks: Blocks, scale: float, offset: Tensor) -> Growth | None:
    """A line through the quiet blocks' variance at each brightness, if they clearly follow one.

    The blocks are of a picture whose samples, in the input's units, are `offset + scale·y`.
    """
    base = float(offset.mean())
    level = blocks.level + (offset.flatten()[blocks.channel] - base) / scale
    table = torch.stack([level, blocks.texture, blocks.noise], 1).cpu().numpy()
    table = table[table[:, 2] > 1e-14]  # saturated or padded
    if len(table) < _FEWEST_BLOCKS:
        return None
    bins = np.split(table[table[:, 0].argsort()], (np.array(_CUTS) * len(table)).astype(int))
    levels, _, variances = np.array([part[part[:, 1] <= np.median(part[:, 1])].mean(0) for part in bins]).T
    levels, origin = levels - levels[0], levels[0]
    slack = _LEAST_SHARE * np.median(variances)
    least, gain, misfit = _line(levels, variances, slack)
    expected = least + slack + gain * (table[:, 0] - origin).clip(0)
    is_growing = gain > 0 and np.sort(variances)[-2] > _LEAST_RATIO**0.5 * variances[0]
    if not is_growing or least + gain * levels[-1] < _LEAST_RATIO * least or misfit > _MISFIT:
        return None
    if np.median(table[:, 2] / expected) > _SCATTER:
        return None
    mean = float(expected.mean() - slack)
    return Growth(least * scale**2, gain * scale, base + float(origin) * scale, mean * scale**2)


def local_mean(x: Tensor, observed: Tensor, sigma: float) -> Tensor:
    return smooth(x * observed, sigma) / smooth(observed, sigma).clamp_min(1e-6)


def _line(levels: Array, variances: Array, slack: float) -> tuple[float, float, float]:
    """Intercept, slope and relative misfit. The brightest points may be left out, as clipped or full of edges."""
    design = np.stack([np.ones_like(levels), levels], 1) / (variances + slack)[:, None]
    target = variances / (variances + slack)
    for count in range(len(levels), len(levels) - 3, -1):
        line = np.linalg.lstsq(design[:count], target[:count], rcond=None)[0].clip(0)
        misfit = float(np.sqrt(np.mean((design @ line - target)[:count] ** 2)))
        if misfit <= _MISFIT:
            break
    return float(line[0]), float(line[1]), misfit

"""Noise that is correlated between neighbours, as after demosaicing, regridding or a slow amplifier.

The model is white noise through a Gaussian filter along each of the last two axes. It is fitted to the cosine
spectrum of small blocks, away from the lowest frequencies, which the signal fills.
"""

from dataclasses import dataclass
from functools import cache
from math import ceil, prod

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from nullsight_core.schemas import Array
from nullsight_solvers.grids import Shape, frequencies, patches

_SIDE, _SIDE_OF_A_LINE = 8, 24
_FEWEST_BLOCKS, _MOST_BLOCKS = 36, 1000
# The correlations between neighbours that are tried. Past the last, noise cannot be told from a smooth signal.
_CORRELATIONS = np.append(np.arange(0, 0.7, 0.05), np.arange(0.7, 0.95, 0.02))
# Less than this costs little if it is ignored.
_LEAST_CORRELATION = 0.15
# The fit leaves out frequencies under this, in cycles per pixel, and those where a blur passes more power.
_LOWEST, _BLOCKED = 0.16, 1e-3
# The model's log misfit: at most this, and this share of that of white noise.
_MISFIT, _SHARE_OF_WHITE = 0.25, 0.4
# Noise is alike everywhere: the upper quartile of the blocks has under this many times the energy of the lower.
_SCATTER = 2.2


@dataclass(frozen=True)
class Correlation:
    """Samples d apart along an axis have the correlation `neighbours[axis] ** d²`."""

    neighbours: tuple[float, ...]

    def power(self, shape: Shape, device: torch.device) -> Tensor:
        """The spectrum on the grid of `rfft`, with a mean of one."""
        lags = torch.arange(-_SIDE, _SIDE + 1, device=device)
        power = torch.ones((), device=device)
        for line, value in zip(frequencies(shape, device), self.neighbours, strict=True):
            power = power * (value ** lags.square() * torch.cos(2 * torch.pi * line[..., None] * lags)).sum(-1)
        return power.clamp_min(0)

    @property
    def excess(self) -> float:
        """The power where the noise has its energy, over the mean: white noise that does as much harm."""
        return prod(float((value ** (2.0 * np.arange(-_SIDE, _SIDE + 1) ** 2)).sum()) for value in self.neighbours)

    @property
    def reach(self) -> Shape:
        """Along each axis, the side of a hole whose middle is independent of the samples round it."""
        return tuple(1 + 2 * int(np.sqrt(-2.3 / np.log(value))) if value else 1 for value in self.neighbours)


def find_correlation(y: Tensor, observed: Tensor, kernel: Array | None) -> tuple[Correlation, float] | None:
    """The correlation and a sample's deviation, if the picture clearly shows them. `kernel` is its blur."""
    is_line = y.ndim == 2 or y.shape[-2] < _SIDE
    block = (1, _SIDE_OF_A_LINE) if is_line else (_SIDE, _SIDE)
    energies = _cosine_energies(y, observed, block)
    down, across = np.meshgrid(*(np.arange(side) / (2 * side) for side in block), indexing="ij")
    # Ramps and straight edges leak along the axes.
    usable = (np.hypot(down, across) >= _LOWEST) & (across > 0) & ((down > 0) | is_line)
    if kernel is not None:  # what a blur lets through would pass for correlated noise
        plane = kernel.reshape(-1, *((1, *kernel.shape)[-2:])).sum(0)
        waves = (
            np.exp(2j * np.pi * np.outer(f, np.arange(n)))
            for f, n in zip((down[:, 0], across[0]), plane.shape, strict=True)
        )
        usable &= np.abs(next(waves) @ plane @ next(waves).T) ** 2 < _BLOCKED
    if len(energies) < _FEWEST_BLOCKS or 3 * usable.sum() < usable.size:
        return None
    energies = energies[:, usable]
    spectrum = np.median(energies, 0) / 0.455 + 1e-30  # the median of χ² with one degree of freedom
    models = np.einsum("ai,bj->abij", _expected(block[0]), _expected(block[1]))[:, :, usable]
    errors = np.log(spectrum / models)
    misfit = errors.std(-1)
    best = np.unravel_index(misfit.argmin(), misfit.shape)
    found = _CORRELATIONS[list(best)] * [not is_line, 1]
    lower, upper = np.quantile((energies / models[best]).mean(1), (0.25, 0.75))
    chance = 2.4 / len(energies) ** 0.5  # the error of a median's logarithm
    is_clear = (
        misfit[best] ** 2 - chance**2 < min(_MISFIT, _SHARE_OF_WHITE * misfit[0, 0]) ** 2 and misfit[0, 0] > 2 * chance
    )
    if not (is_clear and _LEAST_CORRELATION <= found.max() < _CORRELATIONS[-1] and upper < _SCATTER * lower):
        return None
    neighbours = (0.0, *found.tolist())[1 - y.ndim :]
    return Correlation(neighbours), float(np.exp(errors[best].mean() / 2))


def _cosine_energies(y: Tensor, observed: Tensor, block: Shape) -> Array:
    """Of a sample of the blocks that have no hole and are not flat, as (block, *frequency)."""
    y, observed = (x.reshape(-1, *(1, *x.shape[1:])[-2:]) for x in (y, observed))
    if y.shape[-1] < block[-1] or y.numel() < _FEWEST_BLOCKS * prod(block):
        return np.zeros((0, *block))
    tiles, seen = (patches(x, block, block) for x in (y, observed))
    whole = torch.nonzero(seen.amin((-2, -1)))
    values = tiles[*whole[:: max(ceil(len(whole) / _MOST_BLOCKS), 1)].T].cpu().double().numpy()
    values = values[np.ptp(values, (1, 2)) > 0]
    return (_cosines(block[0]) @ values @ _cosines(block[1]).T) ** 2


@cache
def _cosines(side: int) -> Array:
    return dct(np.eye(side), axis=0, norm="ortho")


@cache
def _expected(side: int) -> Array:
    """Each cosine's energy in noise of unit variance, as (correlation, frequency)."""
    covariances = _CORRELATIONS[:, None, None] ** (np.subtract.outer(np.arange(side), np.arange(side)) ** 2)
    return np.einsum("ki,cij,kj->ck", _cosines(side), covariances, _cosines(side)).clip(1e-12)

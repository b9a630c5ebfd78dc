"""Radial power spectra."""

from collections.abc import Callable

import torch
from torch import Tensor

from nullsight_solvers.grids import Shape, frequencies, last_axes, total
from nullsight_solvers.noise import taper
from nullsight_solvers.randomness import Random

_MOST_RINGS = 128


class Rings:
    """Shells of equal frequency, from zero to the Nyquist frequency."""

    def __init__(self, shape: Shape, device: torch.device, most: int = _MOST_RINGS) -> None:
        self.shape, self.device = shape, device
        count = max(min(max(shape) // 2, most), 1)
        radius = total(line**2 for line in frequencies(shape, device, half=False)).sqrt()
        self.index = (radius * 2 * count).round().long().flatten().cpu()
        self.sizes = torch.bincount(self.index, minlength=count + 1)[: count + 1]
        self.frequency = (torch.arange(count + 1, device="cpu") / (2 * count))[self.sizes > 0]

    def mean(self, values: Tensor) -> Tensor:
        """Average over each ring, on the host, where the sum has a fixed order."""
        sums = torch.bincount(self.index, values.flatten().cpu().double(), len(self.sizes))
        return (sums[: len(self.sizes)] / self.sizes)[self.sizes > 0]

    def power(self, x: Tensor) -> Tensor:
        """Of (channel, *spatial) less its mean, scaled so that white noise reads its variance."""
        window = taper(self.shape, self.device)
        x = (x - x.mean(last_axes(len(self.shape)), keepdim=True)) * window
        return self.mean(self._fft(x).abs().square().mean(0)) / float(window.square().mean())

    def gain(self, apply: Callable[[Tensor], Tensor], channels: int) -> Tensor:
        """What a symmetric linear map does to each ring, from a probe with a flat spectrum: exact for a convolution."""
        spectrum = torch.sgn(self._fft(Random(0, self.device).normal(channels, *self.shape)))
        probe = torch.fft.ifftn(spectrum, dim=last_axes(len(self.shape)), norm="ortho").real
        return self.mean((spectrum.conj() * self._fft(apply(probe))).real.mean(0)).clamp_min(0)

    def _fft(self, x: Tensor) -> Tensor:
        return torch.fft.fftn(x, dim=last_axes(len(self.shape)), norm="ortho")

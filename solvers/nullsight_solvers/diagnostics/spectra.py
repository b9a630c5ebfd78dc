"""Radial power spectra."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from nullsight_solvers.grids import HOST, Shape, frequencies, irfft, last_axes, rfft, taper, total
from nullsight_solvers.randomness import Random

_MOST_RINGS = 128


class Rings:
    """Shells of equal frequency, from zero to the Nyquist frequency, on the grid of `rfft`."""

    def __init__(self, shape: Shape, device: torch.device, most: int = _MOST_RINGS) -> None:
        self.shape, self.device = shape, device
        count = max(min(max(shape) // 2, most), 1)
        lines = frequencies(shape, HOST)
        self._index = total(line**2 for line in lines).sqrt_().mul_(2 * count).round_().int()
        # Each column stands for its mirror image too, but the first, and an even length's last.
        column = torch.arange(len(lines[-1]), device=HOST)
        self._copies = 2.0 - (2 * column % shape[-1] == 0).double()
        self._sizes = self._sums(torch.ones_like(self._index), count + 1)
        self.frequency = (torch.arange(count + 1, device=HOST) / (2 * count))[self._sizes > 0]

    def mean(self, values: Tensor) -> Tensor:
        """Average over each ring, on the host, where the sum has a fixed order."""
        return (self._sums(values.cpu(), len(self._sizes)) / self._sizes)[self._sizes > 0]

    def power(self, x: Tensor) -> Tensor:
        """Of (channel, *spatial) less its mean, scaled so that white noise reads its variance."""
        window = taper(self.shape, self.device)
        spectrum = rfft((x - x.mean(last_axes(len(self.shape)), keepdim=True)).mul_(window), self.shape)
        return self.mean(_products(spectrum, spectrum)) / float(window.square().sum())

    def gains(self, channels: int, *maps: Callable[[Tensor], Tensor]) -> Iterator[Tensor]:
        """What symmetric linear maps do to each ring, from a probe with a flat spectrum: exact for a convolution."""
        spectrum = rfft(Random(0, self.device).normal(channels, *self.shape), self.shape)
        spectrum *= _products(spectrum[None], spectrum[None]).clamp_min_(1e-30).rsqrt_()
        probe = irfft(spectrum, self.shape)
        return (self.mean(_products(spectrum, rfft(apply(probe), self.shape))).clamp_min(0) for apply in maps)

    def _sums(self, values: Tensor, count: int) -> Tensor:
        return torch.bincount(self._index.flatten(), (values * self._copies).flatten(), count)[:count]


def _products(a: Tensor, b: Tensor) -> Tensor:
    """The real part of a·b̄, averaged over the first axis."""
    return (a.real * b.real).addcmul_(a.imag, b.imag).mean(0)

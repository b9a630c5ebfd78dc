"""Parallel-beam projection, by the Fourier slice theorem.

A projection's spectrum is a line through the image's. The lines are read off an oversampled FFT with a
Kaiser–Bessel kernel (Beatty, Nishimura and Pauly 2005), so the cost hardly grows with the number of angles.
"""

from math import ceil, pi

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from nullsight_solvers.grids import Shape
from nullsight_solvers.operators.base import Operator

# A finer grid or a wider kernel is more accurate and slower. These err by about one part in a thousand.
_OVERSAMPLING, _TAPS = 1.5, 5
_BETA = pi * ((_TAPS / _OVERSAMPLING * (_OVERSAMPLING - 0.5)) ** 2 - 0.8) ** 0.5


class Radon(Operator):
    """y[a, t] = gain · the sum of x along the line where column·cos θₐ − row·sin θₐ = t − center.

    Rows and columns count from the pixel n // 2, and each pixel is a square.
    """

    def __init__(self, shape: Shape, angles: Tensor, center: float, gain: float) -> None:
        channels, size, _ = shape
        super().__init__(shape, (channels, len(angles), size), angles.device)
        self.size, self.grid = size, next_fast_len(ceil(_OVERSAMPLING * size), real=True)
        # Long enough that the image's corners do not wrap on to the detector.
        self.length = next_fast_len(ceil(size / 2**0.5 + max(center, size - center)) + 2, real=True)
        radius = torch.fft.rfftfreq(self.length, device=self.device, dtype=torch.float64)
        down, across = -angles.sin()[:, None] * radius, angles.cos()[:, None] * radius
        (rows, row_weights), (columns, column_weights) = self._taps(down), self._taps(across)
        self.index = (rows[..., None] * self.grid + columns[..., None, :]).flatten()
        self.weights = (row_weights[..., None] * column_weights[..., None, :]).flatten(-2)
        self.phase = (gain * down.sinc() * across.sinc() * torch.exp(-2j * pi * radius * center)).to(torch.complex64)
        position = (torch.arange(size, device=self.device, dtype=torch.float64) - size // 2) / self.grid
        root = (_BETA**2 - (pi * _TAPS * position) ** 2).sqrt()
        taper = root / (_TAPS * root.sinh())  # undoes the kernel's own transform
        self.taper = torch.outer(taper, taper).float()
        # A real transform counts each frequency but the first, and an even length's last, twice.
        twice = 2 - (radius == 0).float() - (radius > 0.5 - 0.25 / self.length).float()
        self.back_phase = self.phase.conj() * (twice / self.length)
        # A ray meets its own projection's pixels and, at low frequencies, those of its neighbours too.
        overlap = (len(angles) / (pi * radius)).clamp(size, size * len(angles))
        self.row_spectrum = (overlap * self.phase.abs().square().mean(0)).float()

    def forward(self, x: Tensor) -> Tensor:
        spare, shift = self.grid - self.size, -(self.size // 2)
        spectrum = torch.fft.fft2(functional.pad(x * self.taper, (0, spare, 0, spare)).roll((shift, shift), (-2, -1)))
        near = spectrum.flatten(-2).index_select(-1, self.index).unflatten(-1, self.weights.shape)
        return torch.fft.irfft((near * self.weights).sum(-1) * self.phase, self.length)[..., : self.size]

    def adjoint(self, y: Tensor) -> Tensor:
        near = ((torch.fft.rfft(y, self.length) * self.back_phase)[..., None] * self.weights).flatten(-3)
        spectrum = near.new_zeros(*near.shape[:-1], self.grid**2).index_add_(-1, self.index, near)
        x = torch.fft.ifft2(spectrum.unflatten(-1, (self.grid, self.grid)), norm="forward").real
        return x.roll((self.size // 2,) * 2, (-2, -1))[..., : self.size, : self.size] * self.taper

    def _taps(self, frequency: Tensor) -> tuple[Tensor, Tensor]:
        """Along one axis: the grid's nearest points to each frequency, and their weights."""
        place = frequency[..., None] * self.grid
        points = (place - _TAPS / 2).ceil() + torch.arange(_TAPS, device=self.device)
        weights = torch.special.i0(_BETA * (1 - (2 * (points - place) / _TAPS) ** 2).clamp_min(0).sqrt())
        return points.long() % self.grid, weights.float()

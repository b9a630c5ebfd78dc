"""The transform of Cartesian MRI."""

from collections.abc import Callable

import torch
from torch import Tensor

from nullsight_solvers.grids import Shape, last_axes
from nullsight_solvers.operators.base import Operator


class Fourier(Operator):
    """The orthonormal FFT, with the origin of both image and k-space at index n // 2."""

    is_tight = True

    def __init__(self, shape: Shape, device: torch.device) -> None:
        super().__init__(shape, shape, device)
        self.axes = last_axes(len(shape) - 1)

    def forward(self, x: Tensor) -> Tensor:
        return self._centred(torch.fft.fftn, x)

    def adjoint(self, y: Tensor) -> Tensor:
        return self._centred(torch.fft.ifftn, y)

    def _centred(self, transform: Callable[..., Tensor], x: Tensor) -> Tensor:
        values = torch.fft.ifftshift(to_complex(x, len(self.axes)), self.axes)
        values = torch.fft.fftshift(transform(values, dim=self.axes, norm="ortho"), self.axes)
        return to_channels(values, len(self.axes))


def to_complex(x: Tensor, dimensions: int) -> Tensor:
    """Join each pair of channels into a complex one."""
    return torch.complex(*x.unflatten(-dimensions - 1, (-1, 2)).unbind(-dimensions - 1))


def to_channels(x: Tensor, dimensions: int) -> Tensor:
    return torch.stack([x.real, x.imag], -dimensions - 1).flatten(-dimensions - 2, -dimensions - 1)

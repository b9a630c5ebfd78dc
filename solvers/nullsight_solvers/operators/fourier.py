"""Cartesian MRI: the receive coils, the transform and the sampling, as one operator so that they share their passes."""

from functools import cached_property, lru_cache

import torch
from torch import Tensor

from nullsight_solvers.complexes import to_channels, to_complex
from nullsight_solvers.grids import Shape, last_axes, outer
from nullsight_solvers.operators.base import Operator


class Fourier(Operator):
    """y = mask ⊙ F(maps ⊙ x), where F is the orthonormal FFT with the origin of both sides at index n // 2."""

    def __init__(
        self, measured: Shape, device: torch.device, maps: Tensor | None = None, mask: Tensor | None = None
    ) -> None:
        """`maps` is complex, as (coil, *spatial), and `mask` has the measurement's shape."""
        super().__init__(measured if maps is None else (2, *measured[1:]), measured, device)
        self.maps, self.mask, self.is_tight = maps, mask, maps is None
        self.axes = last_axes(len(measured) - 1)
        before, after = _centring(tuple(measured[1:]), device)
        self._kept = before.new_ones(()) if mask is None else _compact(mask[::2])
        self._before, self._after = before if maps is None else before * maps, after * self._kept

    def forward(self, x: Tensor) -> Tensor:
        return to_channels(self._spectrum(x, self.axes).mul_(self._after), len(self.axes))

    def adjoint(self, y: Tensor) -> Tensor:
        return self._image(to_complex(y, len(self.axes)).mul_(self._conjugates[1]), self.axes)

    def gram(self, x: Tensor) -> Tensor:
        """Along an axis where the mask never changes, such as the readout, the two transforms cancel."""
        axes = tuple(axis for axis in self.axes if self._kept.ndim and self._kept.shape[axis] > 1) or self.axes[-1:]
        return self._image(self._spectrum(x, axes).mul_(self._kept), axes)

    def restrict(self, keep: Tensor) -> Operator:
        return Fourier(self.measured_shape, self.device, self.maps, keep if self.mask is None else keep * self.mask)

    @cached_property
    def _conjugates(self) -> tuple[Tensor, Tensor]:
        return self._before.conj().resolve_conj(), self._after.conj().resolve_conj()

    def _spectrum(self, x: Tensor, axes: Shape) -> Tensor:
        return torch.fft.fftn(to_complex(x, len(self.axes)) * self._before, dim=axes, norm="ortho")

    def _image(self, spectrum: Tensor, axes: Shape) -> Tensor:
        count = len(self.axes)
        images = torch.fft.ifftn(spectrum, dim=axes, norm="ortho").mul_(self._conjugates[0])
        return to_channels(images if self.maps is None else images.sum(-count - 1, keepdim=True), count)


@lru_cache(4)
def _centring(shape: Shape, device: torch.device) -> tuple[Tensor, Tensor]:
    """The phases that, before and after an FFT, move both origins to n // 2. They cost less than two rolls."""

    def ramp(size: int, start: int) -> Tensor:
        turns = (torch.arange(size, device=device) - start) * (size // 2) % size
        return torch.exp(2j * torch.pi / size * turns.double()).to(torch.complex64)

    return outer(ramp(size, 0) for size in shape), outer(ramp(size, size // 2) for size in shape)


def _compact(mask: Tensor) -> Tensor:
    """Complex, and with a length of one on each axis along which it never changes."""
    for axis in range(mask.ndim):
        if (mask == mask.narrow(axis, 0, 1)).all():
            mask = mask.narrow(axis, 0, 1)
    return mask.to(torch.complex64)

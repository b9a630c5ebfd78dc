"""Periodic convolution. Every other boundary is this on a larger grid, between a padding and a window."""

from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.grids import Shape, filtered, irfft, rfft
from nullsight_solvers.operators.base import Operator, Projection


class Convolution(Operator):
    """y[i] = Σⱼ kernel[j] · x[i + origin − j], with indices that wrap, so the kernel may be the larger."""

    def __init__(self, shape: Shape, kernel: Tensor, origin: Shape) -> None:
        super().__init__(shape, shape, kernel.device)
        self.grid = shape[1:]
        for axis, (size, centre) in enumerate(zip(self.grid, origin, strict=True)):
            index = (torch.arange(kernel.shape[axis], device=self.device) - centre) % size
            wrapped = kernel.new_zeros(*kernel.shape[:axis], size, *kernel.shape[axis + 1 :])
            kernel = wrapped.index_add_(axis, index, kernel)
        # A kernel in float64 keeps the smallest gains accurate.
        self.transfer = rfft(kernel, self.grid).to(torch.complex64)
        self.conjugate = self.transfer.conj().resolve_conj()
        self.power = self.transfer.abs().square()

    def forward(self, x: Tensor) -> Tensor:
        return filtered(x, self.transfer)

    def adjoint(self, y: Tensor) -> Tensor:
        return filtered(y, self.conjugate)

    @cached_property
    def norm(self) -> float:
        return float(self.power.max().sqrt())

    def prox(self, v: Tensor, y: Tensor, stiffness: float, start: Tensor | None = None, steps: int = 0) -> Tensor:
        return v + filtered(y - self.forward(v), self.conjugate / (self.power + stiffness))

    def range_projection(self, cutoff: float) -> Projection:
        passed = (self.power > (cutoff * self.norm) ** 2).float()
        diagonal = irfft(passed, self.grid).flatten()[0]
        fraction = 1.0 if passed.all() else float(diagonal)
        return Projection(lambda x: filtered(x, passed), fraction, cutoff)

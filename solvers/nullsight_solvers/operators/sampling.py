"""Operators that only choose or place samples."""

from types import EllipsisType

import torch
from torch import Tensor

from nullsight_solvers.grids import Region, Shape
from nullsight_solvers.operators.base import Operator


class Sampling(Operator):
    """Multiply by a mask of zeros and ones, of shape (channel, *spatial)."""

    is_tight = True

    def __init__(self, mask: Tensor) -> None:
        super().__init__(tuple(mask.shape), tuple(mask.shape), mask.device)
        self.mask = mask

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mask

    def adjoint(self, y: Tensor) -> Tensor:
        return y * self.mask

    def gram(self, x: Tensor) -> Tensor:
        return x * self.mask

    def restrict(self, keep: Tensor) -> Operator:
        return Sampling(self.mask * keep)


class Weighting(Operator):
    """Multiply by weights, of shape (channel, *spatial), that make uneven noise even."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__(tuple(weights.shape), tuple(weights.shape), weights.device)
        self.weights = weights

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights

    def adjoint(self, y: Tensor) -> Tensor:
        return y * self.weights

    def restrict(self, keep: Tensor) -> Operator:
        return Weighting(self.weights * keep)

    def prox(self, v: Tensor, y: Tensor, stiffness: float, start: Tensor | None = None, steps: int = 0) -> Tensor:
        return v + self.adjoint((y - self.forward(v)) / (self.weights.square() + stiffness))


class Window(Operator):
    """Crop to a region, which may have a stride."""

    is_tight = True

    def __init__(self, shape: Shape, region: Region, device: torch.device) -> None:
        sizes = (len(range(size)[part]) for size, part in zip(shape[1:], region, strict=True))
        super().__init__(shape, (shape[0], *sizes), device)
        self.dimensions = len(region)
        self.index: tuple[EllipsisType | slice, ...] = (..., *region)

    def forward(self, x: Tensor) -> Tensor:
        return x[self.index]

    def adjoint(self, y: Tensor) -> Tensor:
        x = y.new_zeros(*y.shape[: -self.dimensions], *self.signal_shape[1:])
        x[self.index] = y
        return x


class Padding(Operator):
    """Surround with zeros: the adjoint of a window."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.measured_shape, window.signal_shape, window.device)
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        return self.window.adjoint(x)

    def adjoint(self, y: Tensor) -> Tensor:
        return self.window.forward(y)

"""Measurements as a trained model takes them: (item, channel, *spatial), through one operator, each with its holes."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from nullsight_solvers.data import ROUNDING, Data
from nullsight_solvers.filling import filled_in, least_curved
from nullsight_solvers.fitting import factor
from nullsight_solvers.grids import filtered, irfft, rfft
from nullsight_solvers.operators import Operator
from nullsight_solvers.operators.chain import steps_of
from nullsight_solvers.operators.dense import Dense
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.operators.sampling import Sampling, Window

# Of the inverse that corrects an estimate: less reaches weaker directions in one step, and lets in more noise.
_DAMPING = 0.01


@dataclass(frozen=True)
class Batch:
    operator: Operator
    y: Tensor
    observed: Tensor
    sigma: Tensor
    """(item,)"""
    is_image: bool

    @classmethod
    def of(cls, data: Data) -> "Batch":
        return cls(data.operator, data.y[None], data.observed[None], data.y.new_full((1,), data.sigma), data.is_image)

    @classmethod
    def plain(cls, x: Tensor, observed: Tensor | None = None) -> "Batch":
        """Signals seen directly, with no noise."""
        observed = torch.ones_like(x) if observed is None else observed
        return cls(Sampling(torch.ones_like(x[0])), x * observed, observed, x.new_zeros(len(x)), True)

    def forward(self, x: Tensor) -> Tensor:
        return self.operator.forward(x) * self.observed

    def gradient(self, x: Tensor) -> Tensor:
        """Aᵀ(y − Ax), the direction in which the misfit falls."""
        return self.operator.adjoint(self.y - self.forward(x))

    def correction(self, x: Tensor) -> Tensor:
        """About A†(y − Ax), without iterating."""
        operator, residual = self.operator, self.y - self.forward(x)
        if isinstance(operator, Dense):
            return operator.prox(torch.zeros_like(x), residual, _DAMPING)
        if operator.row_spectrum is not None:  # filtered back-projection
            length = (2 * len(operator.row_spectrum) - 2,)
            ramped = irfft(rfft(residual, length) / (operator.row_spectrum + _DAMPING), length)
            return operator.adjoint(ramped[..., : residual.shape[-1]] * self.observed)
        slope, (padding, blur, _) = operator.adjoint(residual), factor(operator)
        if blur and not self._is_decimated:
            step = filtered(padding.forward(slope) if padding else slope, 1 / (blur.power + _DAMPING))
            return padding.adjoint(step) if padding else step
        if operator.is_tight:
            return slope
        energy, curvature = (part.detach().flatten(1).square().sum(1) for part in (slope, self.forward(slope.detach())))
        return slope * each(energy / (curvature + 1e-30), slope)

    @property
    def is_fourier(self) -> bool:
        return any(isinstance(step, Fourier) for step in steps_of(self.operator))

    @property
    def is_blurred(self) -> bool:
        return factor(self.operator)[1] is not None

    @property
    def _is_decimated(self) -> bool:
        """Then undoing the blur would sharpen the comb of samples, not the picture."""
        windows = (step for step in steps_of(self.operator) if isinstance(step, Window))
        return any(getattr(part, "step", None) not in (None, 1) for window in windows for part in window.index)

    @cached_property
    def coverage(self) -> Tensor:
        """How much of a picture's each pixel was seen."""
        return self.operator.adjoint(self.observed)

    @cached_property
    def first_guess(self) -> Tensor:
        """A picture's samples in their places, with the holes filled smoothly; else about A†y."""
        if not self.is_image:
            return self.correction(self.y.new_zeros(len(self.y), *self.operator.signal_shape))
        padding, _, sampling = factor(self.operator)
        values, seen = (sampling.adjoint(x) if sampling else x for x in (self.y, self.observed))
        planes = seen.flatten(0, 1)
        filled = least_curved(filled_in(values.flatten(0, 1) * planes, planes), 1 - planes).view_as(values)
        return padding.adjoint(filled) if padding else filled

    def normalised(self) -> tuple["Batch", Tensor, Tensor]:
        """Each item at unit scale, so that a model is blind to units; and the offset and scale of its signal."""
        ones = self.y.new_ones(1, *self.operator.signal_shape)
        y, offset = self.y, ones.new_zeros(len(self.y), ones.shape[1], *[1] * (ones.ndim - 2))
        if self.is_image:
            flat, axes = self.forward(ones), tuple(range(2, y.ndim))
            offset = (flat * y).sum(axes, keepdim=True) / flat.square().sum(axes, keepdim=True).clamp_min(1e-30)
            y = y - offset * flat
        count = ones.numel() if self.is_fourier else self.observed.flatten(1).sum(1)
        spread = (y.flatten(1).square().sum(1) / count).sqrt()
        scale = torch.maximum(spread, 10 * ROUNDING * offset.flatten(1).abs().amax(1)).clamp_min(1e-18)
        unit = replace(self, y=y / each(scale, y), sigma=self.sigma / scale)
        return unit, offset, each(scale, ones)


def each(values: Tensor, like: Tensor) -> Tensor:
    """One value for each item, shaped to multiply a batch."""
    return values.view(-1, *[1] * (like.ndim - 1))

"""Between the input's units and the solvers' unit scale."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, stages
from nullsight_core.schemas import Array
from nullsight_solvers.data import ROUNDING
from nullsight_solvers.operators import Operator, as_tensor

# The scale of a measurement of zeros: whatever a method does at unit scale comes back as zero.
_NOTHING = 1e-60


@dataclass(frozen=True)
class Units:
    """The signal in the input's units is `offset + scale · x`, and the operator is `gain` times the solver's."""

    scale: float
    offset: Tensor
    gain: float

    @property
    def zero(self) -> Tensor:
        """The x that is zero in the input's units."""
        return (-self.offset / self.scale).float()

    @property
    def measurement(self) -> float:
        return self.scale * self.gain

    @property
    def weight(self) -> float:
        """Of the λ of a prior that grows as the signal does, such as an ℓ₁ norm."""
        return self.scale * self.gain**2

    def raw(self, x: Tensor) -> Tensor:
        """A signal, or a picture of one, in the input's units and in double precision."""
        return x.double() * self.scale + self.offset


def at_unit_scale(
    values: Array, observed: Tensor, geometry: Geometry, operator: Operator, gain: float, like: Units | None
) -> tuple[Tensor, Units]:
    """The measurement less its offset and over its scale, which is that of `like` if there is one."""
    device, seen = observed.device, observed.cpu().numpy() > 0
    values = values.astype(np.float64)
    offset = np.zeros((operator.signal_shape[0],) + (1,) * (len(operator.signal_shape) - 1))
    if geometry.is_image:
        # Priors are blind to a constant, and float32 would lose a faint signal on a high pedestal.
        flat = operator.forward(torch.ones(operator.signal_shape, device=device)).cpu().double().numpy()
        axes = tuple(range(1, values.ndim))
        offset = (flat * values).sum(axes, keepdims=True) / (flat**2).sum(axes, keepdims=True).clip(1e-30)
        values = values - offset * np.where(np.abs(flat - 1) < 1e-5, 1, flat)
    power = float(np.vdot(values * seen, values)) / np.count_nonzero(seen)
    if geometry.rays:  # the image's own power, by Parseval's theorem on the slices of its spectrum
        width = values.shape[-1]
        ramp = np.pi * np.abs(np.fft.fftfreq(2 * width)).clip(1 / (8 * width))
        power = np.mean(ramp * np.abs(np.fft.fft(values, 2 * width)) ** 2) * (gain / width) ** 2
    elif geometry.is_fourier:
        power *= seen.sum() / np.prod(operator.signal_shape)
    # A constant picture has only rounding left, which must not be blown up to unit size.
    scale = max(float(np.sqrt(power)), ROUNDING * float(np.abs(offset).max())) or _NOTHING
    scale = like.measurement if like else scale
    return as_tensor(values / scale, device), Units(scale / gain, as_tensor(offset, device, np.float64), gain)


def unit_gain(geometry: Geometry) -> tuple[Geometry, float]:
    """Scale a matrix or a projection so that its typical singular value is one, as for every other operator."""
    last = geometry.stages[-1] if geometry.stages else None
    if isinstance(last, stages.Rays):
        gain = float(max(geometry.measured.spatial)) ** 0.5
        return geometry.with_stage(replace(last, gain=1 / gain)), gain
    if not isinstance(last, stages.Dense):
        return geometry, 1.0
    matrix = last.matrix.astype(np.float64)
    gain = float(np.linalg.norm(matrix) / np.sqrt(min(matrix.shape)))
    return replace(geometry, stages=(*geometry.stages[:-1], replace(last, matrix=matrix / gain))), gain

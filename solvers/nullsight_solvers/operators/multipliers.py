"""The proximal step of tomography, solved among the measurements.

There, a ramp filter all but inverts AAᵀ however few the angles are, whereas no filter inverts AᵀA.
"""

import torch
from torch import Tensor

from nullsight_solvers.grids import irfft, rfft
from nullsight_solvers.operators.base import Operator
from nullsight_solvers.operators.chain import steps_of
from nullsight_solvers.operators.sampling import Sampling


class Multipliers:
    """x = max(v + Aᵀz, floor), where y − Ax = stiffness·z. Each call goes on from the last one's z."""

    def __init__(self) -> None:
        self.z: Tensor | float = 0.0
        self.back: Tensor | float = 0.0
        self.stiffness = 1.0

    def prox(
        self, operator: Operator, v: Tensor, y: Tensor, stiffness: float, steps: int, floor: Tensor | None
    ) -> Tensor:
        """So many steps of preconditioned conjugate gradients towards argmin ‖Ax − y‖² + stiffness·‖x − v‖²."""
        assert operator.row_spectrum is not None
        last, width = steps_of(operator)[-1], y.shape[-1]
        keep = last.mask if isinstance(last, Sampling) else 1.0
        inverse, length = 1 / (operator.row_spectrum + stiffness), (2 * len(operator.row_spectrum) - 2,)
        z, back = (part * (self.stiffness / stiffness) for part in (self.z, self.back))
        previous = None
        for _ in range(steps):
            residual = (y - operator.forward(_above(v + back, floor)) - stiffness * z) * keep
            direction = slope = irfft(rfft(residual, length) * inverse, length)[..., :width] * keep
            if previous:  # Polak and Ribière's rule, which the floor does not upset
                old_residual, old_direction, old_energy = previous
                direction = slope + (slope * (residual - old_residual)).sum().clamp_min(0) / old_energy * old_direction
            previous = residual, direction, (slope * residual).sum() + 1e-30
            image = operator.adjoint(direction)
            step = (direction * residual).sum() / (image.square().sum() + stiffness * direction.square().sum() + 1e-30)
            z, back = z + step * direction, back + step * image
        self.z, self.back, self.stiffness = z, back, stiffness
        return _above(v + back, floor)


def _above(x: Tensor, floor: Tensor | None) -> Tensor:
    return x if floor is None else torch.maximum(x, floor)

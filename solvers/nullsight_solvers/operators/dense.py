"""A dense matrix."""

from functools import cached_property

import torch
from torch import Tensor

from nullsight_core.problem import digest
from nullsight_solvers.grids import Shape
from nullsight_solvers.operators.base import Operator, Projection

# Singular values below this share of the largest are float32 rounding.
_NUMERICAL_RANK = 1e-6
# Decomposing takes most of a job's time, and an instrument's next frame needs the same three matrices.
_KEPT = 3
_RECENT: dict[str, tuple[Tensor, Tensor]] = {}


class Dense(Operator):
    """Multiplies each flattened channel by the same matrix."""

    def __init__(self, shape: Shape, matrix: Tensor) -> None:
        super().__init__(shape, (shape[0], len(matrix)), matrix.device)
        self.matrix = matrix

    def forward(self, x: Tensor) -> Tensor:
        return self._flat(x) @ self.matrix.T

    def adjoint(self, y: Tensor) -> Tensor:
        return self._shaped(y @ self.matrix)

    @cached_property
    def norm(self) -> float:
        return float(self._modes[0].max())

    def prox(self, v: Tensor, y: Tensor, stiffness: float, start: Tensor | None = None, steps: int = 0) -> Tensor:
        gains, left = self._modes
        return v + self.adjoint(((y - self.forward(v)) @ left / (gains**2 + stiffness)) @ left.T)

    def range_projection(self, cutoff: float) -> Projection:
        gains, left = self._modes
        passed = gains > cutoff * self.norm
        right = (left[:, passed] / gains[passed]).T @ self.matrix
        fraction = len(right) / self.matrix.shape[1]
        return Projection(lambda x: self._shaped(self._flat(x) @ right.T @ right), fraction, cutoff)

    def restrict(self, keep: Tensor) -> Operator:
        if (keep != keep[:1]).any():
            return super().restrict(keep)
        return Dense(self.signal_shape, self.matrix * keep[0, :, None])

    @cached_property
    def _modes(self) -> tuple[Tensor, Tensor]:
        key = f"{self.device} {digest(self.matrix.cpu().numpy())}"
        modes = _RECENT.pop(key) if key in _RECENT else _decompose(self.matrix)
        _RECENT[key] = modes
        for old in list(_RECENT)[:-_KEPT]:
            _RECENT.pop(old, None)
        return modes

    def _flat(self, x: Tensor) -> Tensor:
        return x.flatten(1 - len(self.signal_shape))

    def _shaped(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, self.signal_shape[1:])


def _decompose(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Singular values and left vectors, from the smaller Gram matrix: many times quicker than an SVD."""
    matrix = matrix.double()
    is_wide = matrix.shape[0] <= matrix.shape[1]
    powers, vectors = torch.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    kept = powers > _NUMERICAL_RANK**2 * powers[-1]
    gains, vectors = powers[kept].sqrt(), vectors[:, kept]
    return gains.float(), (vectors if is_wide else matrix @ vectors / gains).float()

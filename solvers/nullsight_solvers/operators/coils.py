"""The receive coils of parallel MRI."""

from torch import Tensor

from nullsight_solvers.operators.base import Operator
from nullsight_solvers.operators.fourier import to_channels, to_complex


class Coils(Operator):
    """From one complex image to its product with each coil's map."""

    def __init__(self, maps: Tensor) -> None:
        """`maps` is complex, as (item, coil, *spatial). With several items, it acts on a batch of as many."""
        super().__init__((2, *maps.shape[2:]), (2 * maps.shape[1], *maps.shape[2:]), maps.device)
        self.dimensions = maps.ndim - 2
        self.maps = maps.squeeze(0)
        self.conjugate = self.maps.conj().resolve_conj()

    def forward(self, x: Tensor) -> Tensor:
        return to_channels(to_complex(x, self.dimensions) * self.maps, self.dimensions)

    def adjoint(self, y: Tensor) -> Tensor:
        combined = (to_complex(y, self.dimensions) * self.conjugate).sum(-self.dimensions - 1, keepdim=True)
        return to_channels(combined, self.dimensions)

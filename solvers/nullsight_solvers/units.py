"""Between the input's units and the solvers' unit scale."""

from dataclasses import dataclass

from torch import Tensor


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

"""The data half of ADMM, for every method that alternates between the data and a prior.

A blur with holes or an unknown boundary has no closed-form proximal step, and conjugate gradients are slow on
it. But it is A = S·H on a periodic grid, where H is diagonal under the FFT and S only samples. Splitting
u = Hx makes both steps exact (Almeida and Figueiredo 2013). For other operators H is the identity.
A floor under x is one more split, w = x.
"""

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.grids import irfft, rfft
from nullsight_solvers.operators import Operator
from nullsight_solvers.operators.chain import chain, steps_of
from nullsight_solvers.operators.convolution import Convolution
from nullsight_solvers.operators.multipliers import Multipliers
from nullsight_solvers.operators.sampling import Padding, Window

# Over-relaxation: ADMM converges for any value below 2, and fastest near this.
RELAXATION = 1.7
# Of conjugate gradients, where even S has no closed form. They start from the last answer.
_INNER_STEPS = 4
# The split's penalty over the root of the stiffness: more settles the samples sooner, less fills the holes.
_PENALTY = 0.5
# The floor's penalty over the prior's stiffness: more holds the floor sooner, less lets peaks grow sooner.
_FLOOR_PENALTY = 0.2


class Fit:
    """Holds the split's state, so that it carries over from one weight and one set of data to the next."""

    def __init__(self, data: Data, may_pad: bool = False) -> None:
        """With `may_pad`, a grid whose FFT would be slow gets a margin, which nothing observes."""
        self.padding, self.blur, _ = factor(data.operator)
        self.window = _quick_window(data.operator) if may_pad and data.operator.is_tight else None
        self.padding = Padding(self.window) if self.window else self.padding
        self._take(data)
        self.start = self.embed(data.first_guess)
        self.grid = tuple(self.start.shape[1:])
        self.u = self.blur.forward(self.start) if self.blur else self.start
        self.dual = torch.zeros_like(self.u)
        self.penalty = 1.0
        self.multipliers = Multipliers()
        self.floor = data.floor if self.blur else None
        self.lifted, self.lift_dual = self.start, self.start.new_zeros(())
        self.lift_penalty: Tensor | float = 1.0

    def embed(self, x: Tensor) -> Tensor:
        """From the operator's signal to the periodic grid."""
        return self.padding.forward(x) if self.padding else x

    def crop(self, x: Tensor) -> Tensor:
        return self.padding.adjoint(x) if self.padding else x

    def confine(self, x: Tensor) -> Tensor:
        """Zero what the boundary says is zero."""
        return self.embed(self.crop(x))

    def set(self, data: Data, penalty: float, stiffness: Tensor | float) -> None:
        """Aim at ½‖Ax − y‖² + ½⟨x, Qx⟩ − ⟨pull, x⟩, where `stiffness` is the spectrum of Q."""
        if data is not self.data:
            self._take(data)
        if self.sampling is None:  # u is y itself, and one sweep is exact
            self.u, self.dual, penalty = data.y, torch.zeros_like(data.y), 1.0
        self.dual, self.penalty = self.dual * (self.penalty / penalty), penalty
        if self.floor is not None:
            lift = _FLOOR_PENALTY * (stiffness.mean() if isinstance(stiffness, Tensor) else stiffness)
            self.lift_dual, self.lift_penalty = self.lift_dual * (self.lift_penalty / lift), lift
            stiffness = stiffness + lift
        self.inverse = 1 / (penalty * (self.blur.power if self.blur else 1) + stiffness)
        if self.blur:
            self.deblur = self.blur.conjugate * (penalty * self.inverse)

    def step(self, pull: Tensor) -> Tensor:
        """One sweep over x and u, on the periodic grid."""
        wanted = self.u - self.dual
        if self.floor is not None:
            pull = pull + self.lift_penalty * (self.lifted - self.lift_dual)
        if self.blur:
            spectrum = (rfft(pull, self.grid) * self.inverse).addcmul_(rfft(wanted, self.grid), self.deblur)
        else:
            spectrum = rfft(pull.add(wanted, alpha=self.penalty), self.grid) * self.inverse
        x = irfft(spectrum, self.grid)
        if self.sampling:
            blurred = irfft(spectrum * self.blur.transfer, self.grid) if self.blur else x
            target = self.u.lerp(blurred, RELAXATION).add_(self.dual)
            self.u = self._nearest(self.sampling, self.data, target, self.penalty, 1)
            self.dual = target - self.u
        if self.floor is not None:
            target = self.lifted.lerp(x, RELAXATION).add_(self.lift_dual)
            self.lifted = torch.maximum(target, self.floor)
            self.lift_dual = target.sub_(self.lifted)
        return x

    def prox(self, data: Data, v: Tensor, stiffness: float, sweeps: int) -> Tensor:
        """argmin ‖Ax − y‖² + stiffness·‖x − v‖², or where that has no closed form, so many sweeps nearer to it."""
        if not self.blur:
            self.u = self._nearest(data.operator, data, v, stiffness, sweeps)
            return self.u
        self.set(data, _PENALTY * stiffness**0.5, stiffness)
        pull = stiffness * v
        for _ in range(sweeps if self.sampling or self.floor is not None else 1):
            x = self.step(pull)
        return x

    def _take(self, data: Data) -> None:
        self.data = data
        self.sampling = chain(self.window, data.operator) if self.window else factor(data.operator)[2]

    def _nearest(self, operator: Operator, data: Data, v: Tensor, stiffness: float, sweeps: int) -> Tensor:
        if operator.row_spectrum is None:
            return operator.prox(v, data.y, stiffness, self.u, _INNER_STEPS * sweeps)
        return self.multipliers.prox(operator, v, data.y, stiffness, sweeps + 1, data.floor)


def _quick_window(operator: Operator) -> Window | None:
    """From a slightly larger grid, if a side of the signal has a large prime factor: that doubles an FFT's time."""
    channels, *sides = operator.signal_shape
    grid = [side if side == next_fast_len(side) else next_fast_len(side, real=True) for side in sides]
    return None if grid == sides else Window((channels, *grid), tuple(map(slice, sides)), operator.device)


def factor(operator: Operator) -> tuple[Padding | None, Convolution | None, Operator | None]:
    """Write an operator as a padding, then a periodic convolution, then the rest."""
    steps = steps_of(operator)
    padding = steps[0] if isinstance(steps[0], Padding) else None
    blur, *rest = steps[1:] if padding else steps
    if not isinstance(blur, Convolution):
        return None, None, operator
    return padding, blur, chain(*rest) if rest else None

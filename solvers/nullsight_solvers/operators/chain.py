"""Operators one after the other."""

from torch import Tensor

from nullsight_solvers.operators.base import Operator
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.operators.sampling import Sampling, Weighting


class Chain(Operator):
    def __init__(self, steps: list[Operator]) -> None:
        super().__init__(steps[0].signal_shape, steps[-1].measured_shape, steps[0].device)
        self.steps = steps
        # After a mask, another transform would mix its holes into every sample.
        masks_early = any(isinstance(step, Sampling) for step in steps[:-1])
        self.is_tight = all(step.is_tight for step in steps) and not masks_early
        self.row_spectrum = next((step.row_spectrum for step in steps if step.row_spectrum is not None), None)

    def forward(self, x: Tensor) -> Tensor:
        for step in self.steps:
            x = step.forward(x)
        return x

    def adjoint(self, y: Tensor) -> Tensor:
        for step in reversed(self.steps):
            y = step.adjoint(y)
        return y

    def gram(self, x: Tensor) -> Tensor:
        *head, last = self.steps
        for step in head:
            x = step.forward(x)
        x = last.gram(x)
        for step in reversed(head):
            x = step.adjoint(x)
        return x

    def prox(self, v: Tensor, y: Tensor, stiffness: float, start: Tensor | None = None, steps: int = 50) -> Tensor:
        *head, last = self.steps
        if isinstance(last, Weighting) and chain(*head).is_tight:  # AAᵀ is diagonal
            return v + self.adjoint((y - self.forward(v)) / (last.weights.square() + stiffness))
        return super().prox(v, y, stiffness, start, steps)


def steps_of(operator: Operator) -> list[Operator]:
    return operator.steps if isinstance(operator, Chain) else [operator]


def chain(*operators: Operator) -> Operator:
    """Compose operators, the first acting first. Neighbouring masks merge, which keeps closed forms."""
    steps: list[Operator] = []
    for step in (step for operator in operators for step in steps_of(operator)):
        if isinstance(step, Sampling) and steps and isinstance(steps[-1], Sampling | Weighting | Fourier):
            steps[-1] = steps[-1].restrict(step.mask)
        else:
            steps.append(step)
    return steps[0] if len(steps) == 1 else Chain(steps)

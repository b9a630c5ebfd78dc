"""Equation 6 as its paper solves it: min ½‖A Σₖ dₖ ∗ zₖ − y‖² + λ Σₖ ‖zₖ‖₁, with no base and no reweighting.

Fifty random atoms, of side 10 or under a blur 20. A hundred steps of FISTA from zero, then descent on the atoms.
"""

from collections.abc import Generator

import torch
from torch import Tensor

from nullsight_core.schemas.methods import CdlOptions
from nullsight_solvers import atoms as dictionary
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import factor
from nullsight_solvers.methods.pilot import Pilot
from nullsight_solvers.task import Iterate, Outcome, Task
from nullsight_solvers.tuning import Path, tune

_ATOMS, _SIDE, _SIDE_UNDER_BLUR = 50, 10, 20
CODING_STEPS, _ATOM_STEPS = 100, 20
# Codings at the first weight, and at the chosen one.
_FIRST_CODINGS, _CODINGS = 3, {"fast": 1, "balanced": 5, "best": 30}


class Alternation:
    def __init__(self, task: Task, atoms: Tensor) -> None:
        self.atoms, self.zero, self.is_learning = atoms, task.units.zero, task.model is None
        self.gain = task.data.operator.norm**2
        self.codes = dictionary.analyse(atoms, atoms.new_zeros(task.data.operator.signal_shape))
        self.steps = 0

    def step(self, data: Data, weight: float) -> Tensor:
        done = self.steps % CODING_STEPS
        self.steps += 1
        if done == 0:  # codes that were kept would hold the atoms near their random start
            self.last_codes = self.codes = torch.zeros_like(self.codes)
            self.step_size = 1 / (self.gain * dictionary.lipschitz(self.atoms))
        codes = self.last_codes.lerp(self.codes, 1 + done / (done + 3))
        codes += dictionary.analyse(self.atoms, self._residual(data, self._image(codes)) * self.step_size)
        codes -= codes.clamp(-weight * self.step_size, weight * self.step_size)
        self.last_codes, self.codes = self.codes, codes
        image = self._image(codes)
        if self.is_learning and done == CODING_STEPS - 1:
            for _ in range(_ATOM_STEPS):
                self._learn(data)
        return image

    def largest_weight(self, data: Data) -> float:
        return float(dictionary.analyse(self.atoms, self._residual(data, self._image(self.codes))).abs().max())

    def _learn(self, data: Data) -> None:
        residual = self._residual(data, self._image(self.codes))
        direction = dictionary.descent(self.atoms, self.codes, residual)
        change = dictionary.synthesise(direction, self.codes)
        length = (change * residual).sum() / (data.operator.forward(change).square().sum() + 1e-12)
        self.atoms = dictionary.unit_norm(self.atoms + length * direction)

    def _image(self, codes: Tensor) -> Tensor:
        return dictionary.synthesise(self.atoms, codes) + self.zero

    def _residual(self, data: Data, image: Tensor) -> Tensor:
        return data.operator.adjoint(data.y - data.operator.forward(image))


def paper_cdl(
    task: Task, options: CdlOptions, guide: Pilot, stored: Tensor | None
) -> Generator[Iterate, None, tuple[Outcome, Tensor]]:
    side = options.atom_size or (_SIDE_UNDER_BLUR if factor(task.data.operator)[1] else _SIDE)
    size = (min(side, length) for length in task.data.operator.signal_shape[1:])
    first = dictionary.unit_norm(task.random().normal(options.atoms or _ATOMS, *size))
    solver = Alternation(task, first if stored is None else stored)
    # Only while the codes are sparse do the atoms learn, so the path starts just under the weight that leaves none.
    start = max(0.9 * solver.largest_weight(task.data), 32 * guide.weight)
    first_steps, final_steps = CODING_STEPS * _FIRST_CODINGS, CODING_STEPS * _CODINGS[task.effort]
    path = Path(start, 8 * guide.weight, 2, first_steps, CODING_STEPS, final_steps)
    outcome = yield from tune(solver, task, path, options.weight)
    return outcome, solver.atoms

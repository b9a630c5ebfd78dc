"""Convolutional dictionary learning on the measurement itself, equation 6 of "Where prior learning can and
can't work in unsupervised inverse problems":

    min ½‖A(b + Σₖ dₖ ∗ zₖ) − y‖² + λ Σₖ ‖wₖ ⊙ zₖ‖₁   over codes z and atoms d of unit norm.

Small atoms cannot carry low frequencies, so b is a smooth base. They also learn nothing of the frequencies that
an operator removes (Proposition 2.2), so unless it only masks, b keeps half the detail of the `tv` result.
The weights w are low where an atom matches the image (reweighted ℓ₁; Candès, Wakin and Boyd 2008).

ADMM splits the data from the model, so the codes see a denoising problem whatever A is. Each step is one
of FISTA on the codes, and every few steps an exact line search on the atoms, unless a model gives them.
"""

from dataclasses import replace
from math import exp, prod

import torch
from torch import Tensor

from nullsight_core.schemas.methods import CdlOptions
from nullsight_solvers import atoms as dictionary
from nullsight_solvers.channels import ChannelBasis
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.grids import Shape, cosine_basis, filtered, laplacian, last_axes, long_axes
from nullsight_solvers.methods.cdl_paper import paper_cdl
from nullsight_solvers.methods.pilot import Pilot, pilot
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Steps, Task, portion
from nullsight_solvers.tuning import Path, tune

# At the first weight, at each later one, and on all the data.
_STEPS = {"fast": (8, 4, 12), "balanced": (12, 8, 24), "best": (40, 30, 100)}
# The usual weight over that of `tv`: larger, since the reweighting lowers it wherever there is signal.
_WEIGHT, _WEIGHT_UNDER_BLUR = 6, 12
# By the number of spatial axes. More and larger atoms model more, and cost in proportion.
_ATOM_SIDE = {1: 12, 2: 6, 3: 4}
_ATOM_COUNT = {1: 11, 2: 24, 3: 32}
# Steps between updates of the atoms and the weights, each of which costs about a step.
_PERIOD = 4
# The base reaches 0.19 cycles per pixel. Any lower and the codes must carry what small atoms fit badly.
_BASE_WIDTH = 0.7
# With this much noise at unit scale, the base follows the `tv` result more than the data.
_NOISY = 0.4
# A match of this size, plus the noise, halves a code's weight: less is sparser, and sooner trusts noise.
_KNEE = 0.1
# How much of a code's weight comes from the other channels.
_COUPLING = 0.3
# The codes' threshold in the denoising problem: more finds structure sooner, less fits the data sooner.
_THRESHOLD = 0.25
# Both are damped, since each of ADMM's steps here is inexact.
_MOMENTUM, _DUAL_STEP = 0.8, 0.3


class Cdl:
    def __init__(self, task: Task, guide: Pilot, atoms: Tensor) -> None:
        data = task.validation.training
        self.fit, self.guide, self.is_learning = Fit(data), guide, task.model is None
        start = self.fit.embed(guide.start(data))
        self.basis = ChannelBasis(start, task.is_complex)
        lowpass = 1 / (1 + (_BASE_WIDTH * laplacian(self.fit.grid, atoms.device)) ** 4)
        self.free_band = lowpass * exp(-((data.sigma / _NOISY) ** 2)) if task.only_masks else None
        self.guided_band = lowpass if task.only_masks else (1 + lowpass) / 2
        self.model = self.last_model = self.basis.forward(start)
        self.detail = self.last_detail = self.dual = torch.zeros_like(self.model)
        self.atoms, self.step_size = atoms, 1 / dictionary.lipschitz(atoms)
        self.codes, self.last_codes = (dictionary.analyse(atoms, self.detail) for _ in range(2))
        self.steps, self.penalty = 0, 1.0
        self.data: Data | None = None

    def step(self, data: Data, weight: float) -> Tensor:
        if data is not self.data:
            start = self.basis.forward(self.fit.embed(self.guide.start(data)))
            self.data, self.base = data, filtered(start, self.guided_band)
        penalty = weight / (_THRESHOLD + weight)
        self.dual, self.penalty = self.dual * (self.penalty / penalty), penalty
        ahead = 1 + _MOMENTUM * self.steps / (self.steps + 2)
        if self.steps % _PERIOD == 0:
            self._reweight(weight / penalty, _KNEE + data.sigma)
        self.steps += 1
        guess = self.basis.inverse(self.last_model.lerp(self.model, ahead) - self.dual)
        image = self.fit.prox(data, self.fit.confine(guess), penalty, 2)
        x = self.basis.forward(image)
        target = x + self.dual - self.base
        self._code(target, ahead)
        smooth = self._free_part(target - self.detail)
        if self.is_learning and self.steps % _PERIOD == 0:
            self._learn(target - self.detail - smooth)
        self.last_model, self.model = self.model, self.base + smooth + self.detail
        self.dual = self.dual.add(x - self.model, alpha=_DUAL_STEP)
        return self.fit.crop(image)

    def _code(self, target: Tensor, ahead: float) -> None:
        residual = target - self.last_detail.lerp(self.detail, ahead)
        residual -= self._free_part(residual)
        codes = self.last_codes.lerp_(self.codes, ahead)
        codes += dictionary.analyse(self.atoms, residual * self.step_size)
        codes -= codes.clamp(self.lower, self.upper)
        self.last_codes, self.codes = self.codes, codes
        self.last_detail, self.detail = self.detail, dictionary.synthesise(self.atoms, codes)

    def _reweight(self, threshold: float, knee: float) -> None:
        match = dictionary.local_mean(dictionary.analyse(self.atoms, self.model).abs_())
        if len(match) > 1:
            match.lerp_(match.mean(0, keepdim=True), _COUPLING)
        self.upper = match.add_(knee).reciprocal_().mul_(self.step_size * knee * threshold)
        self.lower = -self.upper

    def _learn(self, residual: Tensor) -> None:
        direction = dictionary.descent(self.atoms, self.codes, residual)
        direction -= direction.mean(last_axes(direction.ndim - 1), keepdim=True)  # means are the base's
        change = dictionary.synthesise(direction, self.codes)
        length = (change * residual).sum() / (change.square().sum() + 1e-12)
        self.atoms = dictionary.unit_norm(self.atoms + length * direction)
        self.step_size = 1 / dictionary.lipschitz(self.atoms)
        self.detail, self.last_detail = self.detail + length * change, self.last_detail + length * change

    def _free_part(self, x: Tensor) -> Tensor | float:
        """What the base takes up, at no cost to the codes."""
        return 0.0 if self.free_band is None else filtered(x, self.free_band)


def cdl(task: Task, options: CdlOptions) -> Steps:
    guide = yield from portion(pilot(task), 0, 0.15)
    stored = network_for(task).atoms[:, 0] if task.model else None
    if options.preset == "paper":
        outcome, atoms = yield from portion(paper_cdl(task, options, guide, stored), 0.15, 1)
    else:
        first = first_atoms(task.data.operator.signal_shape[1:], options.atoms, options.atom_size, task.random())
        solver = Cdl(task, guide, first if stored is None else stored)
        usual = guide.weight * (_WEIGHT_UNDER_BLUR if solver.fit.blur else _WEIGHT)
        path = Path(2.5 * usual, usual, 2, *_STEPS[task.effort])
        outcome = yield from portion(tune(solver, task, path, options.weight), 0.15, 1)
        atoms = solver.atoms
    return replace(outcome, atoms=atoms[:, None]).noting(atoms=len(atoms), atom_size=max(atoms.shape[1:]))


def first_atoms(signal: Shape, count: int | None, side: int | None, random: Random) -> Tensor:
    """The lowest cosines but the constant, and random atoms once those run out."""
    size = tuple(min(side or _ATOM_SIDE[long_axes(signal)], length) for length in signal)
    count = count or max(min(_ATOM_COUNT[long_axes(signal)], prod(size) - 1), 1)
    cosines = cosine_basis(size, random.device, count + 1)[1:].float()
    return dictionary.unit_norm(torch.cat([cosines, random.normal(count - len(cosines), *size)]))

"""Convolutional dictionary learning on the measurement itself, equation 6 of "Where prior learning can and
can't work in unsupervised inverse problems":

    min ½‖A(b + Σₖ dₖ ∗ zₖ) − y‖² + λ Σₖ ‖wₖ ⊙ zₖ‖₁   over codes z and atoms d of unit norm.

Small atoms cannot carry low frequencies, so b is a smooth base. Under a blur they also learn nothing of the
frequencies that it removes (Proposition 2.2), so there b keeps half of the total-variation result's detail.
The weights w are low where an atom matches the image (reweighted ℓ₁; Candès, Wakin and Boyd 2008).

ADMM splits the data from the model, so the codes see a denoising problem whatever A is. Each step is one
of FISTA on the codes, and every few steps one exact line search on the atoms.
"""

from math import exp, prod

import torch
from torch import Tensor

from nullsight_core.schemas.methods import CdlOptions
from nullsight_solvers.atoms import analyse, correlate, local_mean, synthesise
from nullsight_solvers.channels import ChannelBasis
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.grids import Shape, cosine_basis, irfft, laplacian, rfft
from nullsight_solvers.methods.tv import pilot
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Outcome, Steps, Task, portion
from nullsight_solvers.tuning import Path, tune

P = dict(beta=0.7, rho=4.0, eps=0.1, noisy=0.4, kap=0.5, mom=0.8, dual=0.3, first=8, re=4, every=4, cap=1, es=1, o=0)
_STEPS = {"fast": (5, 12), "balanced": (8, 24), "best": (30, 100)}
# By the number of spatial axes. Larger atoms model more, and cost in proportion.
_ATOM_SIDE = {1: 12, 2: 6, 3: 4}
_ATOM_COUNT = {1: 11, 2: 24, 3: 32}


class Cdl:
    def __init__(self, task: Task, guide: Outcome, atoms: Tensor) -> None:
        data = task.validation.training
        self.fit = fit = Fit(data)
        self.basis = ChannelBasis(fit.embed(guide.image), task.is_complex)
        self.lowpass = _lowpass(fit.grid, atoms.device)
        sees_all = data.is_image and not fit.blur
        self.freedom = exp(-((data.sigma / P["noisy"]) ** 2)) if sees_all else 0.0
        kept = self.lowpass + (0 if sees_all else P["kap"]) * (1 - self.lowpass)
        assert guide.validated is not None
        self.bases = {
            id(given): self._filter(self.basis.forward(fit.embed(image)), kept)
            for given, image in ((data, guide.validated), (task.data, guide.image))
        }
        self.model = self.last_model = self.basis.forward(fit.embed(guide.validated))
        self.detail = self.last_detail = self.dual = torch.zeros_like(self.model)
        self._set_atoms(atoms)
        self.codes, self.last_codes = (analyse(atoms, self.detail) for _ in range(2))
        self.steps, self.penalty = 0, 1.0

    def step(self, data: Data, weight: float) -> Tensor:
        penalty = P["rho"] * weight / (1 + P["cap"] * P["rho"] * weight)
        self.dual, self.penalty = self.dual * (self.penalty / penalty), penalty
        ahead = 1 + P["mom"] * self.steps / (self.steps + 2)
        if self.steps % P["re"] == 0:
            self._reweight(weight / penalty, P["eps"] + P["es"] * data.sigma)
        self.steps += 1
        guess = self.basis.inverse(self.last_model.lerp(self.model, ahead) - self.dual)
        image = self.fit.prox(data, self.fit.confine(guess), penalty, 2)
        x, base = self.basis.forward(image), self.bases[id(data)]
        target = x + self.dual - base
        self._code(target, ahead)
        residual = target - self.detail
        smooth = self._smooth_part(residual)
        if self.steps % P["every"] == 0:
            self._learn(residual - smooth)
        self.last_model, self.model = self.model, base + smooth + self.detail
        self.dual = self.dual.add(x - self.model, alpha=P["dual"])
        return self.fit.crop(self.basis.inverse(self.model) if P["o"] else image)

    def _code(self, target: Tensor, ahead: float) -> None:
        residual = target - self.last_detail.lerp(self.detail, ahead)
        codes = self.last_codes.lerp_(self.codes, ahead)
        codes += analyse(self.atoms, (residual - self._smooth_part(residual)) * self.step_size)
        codes -= codes.clamp(self.lower, self.upper)
        self.last_codes, self.codes = self.codes, codes
        self.last_detail, self.detail = self.detail, synthesise(self.atoms, codes)

    def _reweight(self, threshold: float, knee: float) -> None:
        match = local_mean(analyse(self.atoms, self.model).abs_())
        if len(match) > 1:
            match.lerp_(match.mean(0, keepdim=True), 0.3)
        self.upper = match.add_(knee).reciprocal_().mul_(self.step_size * knee * threshold)
        self.lower = -self.upper

    def _learn(self, residual: Tensor) -> None:
        axes = tuple(range(1, self.atoms.ndim))
        direction = correlate(self.codes, residual)
        direction -= (direction * self.atoms).sum(axes, keepdim=True) * self.atoms
        direction -= direction.mean(axes, keepdim=True)
        # Rare atoms take longer steps, or they would never move.
        usage = self.codes.square().flatten(0, -2).sum(0).view(-1, *[1] * len(axes))
        direction /= usage + 0.1 * usage.mean() + 1e-9
        change = synthesise(direction, self.codes)
        length = (change * residual).sum() / (change.square().sum() + 1e-12)
        self._set_atoms(self.atoms + length * direction)
        self.detail, self.last_detail = self.detail + length * change, self.last_detail + length * change

    def _set_atoms(self, atoms: Tensor) -> None:
        self.atoms = atoms / atoms.flatten(1).norm(dim=1).view(-1, *[1] * (atoms.ndim - 1))
        grid = tuple(4 * side for side in atoms.shape[1:])
        self.step_size = 1 / rfft(self.atoms, grid).abs().square().sum(0).max()

    def _smooth_part(self, x: Tensor) -> Tensor | float:
        return self._filter(x, self.lowpass * self.freedom) if self.freedom else 0.0

    def _filter(self, x: Tensor, gain: Tensor) -> Tensor:
        return irfft(rfft(x, self.fit.grid) * gain, self.fit.grid)


def cdl(task: Task, options: CdlOptions) -> Steps:
    guide = yield from portion(pilot(task), 0, 0.15)
    solver = Cdl(task, guide, _first_atoms(task.data.operator.signal_shape[1:], options, task.random()))
    path = Path(max(P["first"] * guide.parameters["weight"] / task.units.weight * 2, 0), 2, *_STEPS[task.effort])
    weight = options.weight and options.weight / task.units.weight
    tuned = yield from portion(tune(solver, task, path, weight), 0.15, 1)
    parameters = {
        "weight": tuned.weight * task.units.weight,
        "atoms": len(solver.atoms),
        "atom_size": max(solver.atoms.shape[1:]),
    }
    return Outcome(tuned.image, tuned.validated, parameters, atoms=solver.atoms[:, None])


def _lowpass(grid: Shape, device: torch.device) -> Tensor:
    return 1 / (1 + (P["beta"] * laplacian(grid, device)) ** 4)


def _first_atoms(signal: Shape, options: CdlOptions, random: Random) -> Tensor:
    """The lowest cosines but the constant, and random atoms once those run out."""
    dimensions = max(sum(size > 1 for size in signal), 1)
    size = tuple(min(options.atom_size or _ATOM_SIDE[dimensions], side) for side in signal)
    count = options.atoms or max(min(_ATOM_COUNT[dimensions], prod(size) - 1), 1)
    cosines = cosine_basis(size, random.device, count + 1)[1:].float()
    return torch.cat([cosines, random.normal(count - len(cosines), *size)])

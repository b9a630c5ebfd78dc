"""Sparse coding in a dictionary: min ½‖ADz − y‖² + λ‖z‖₁, equation 1 of "Where prior learning can and can't work
in unsupervised inverse problems".

Without a model the atoms are patches, learned from the measurement. Each patch has its own holes, so one mask acts
as many operators (equation 5). Any other operator mixes the patches, and they become plug-and-play's denoiser.
"""

from dataclasses import replace
from math import prod
from typing import Any

from torch import Tensor

from nullsight_core.schemas.methods import CdlOptions, PnpOptions
from nullsight_core.schemas.models import Architecture
from nullsight_solvers.batches import Batch
from nullsight_solvers.data import Data
from nullsight_solvers.grids import Shape, cosine_basis, long_axes
from nullsight_solvers.methods.pilot import pilot
from nullsight_solvers.methods.pnp import plug
from nullsight_solvers.networks.dictionaries import Dictionary, Patches
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.task import Steps, Task, portion
from nullsight_solvers.tuning import Path, tune

# A patch's side by the number of spatial axes, and the paper's side and number of atoms.
_SIDE, _PAPER_SIDE, _PAPER_ATOMS = {1: 16, 2: 7, 3: 4}, 10, 100
# Codings at the first weight, at each later one, and on all the data; and the steps of FISTA in each.
_CODINGS, _CODING_STEPS = {"fast": (2, 1, 3), "balanced": (6, 3, 12), "best": (20, 10, 60)}, 10
# As a denoiser: λ over the noise level.
_THRESHOLD = 1.0
# What sparse patches miss of a clean picture, at unit scale. Samples with less noise than this are put back.
_MODEL_ERROR = 0.07


class Coder:
    def __init__(self, task: Task, atoms: Dictionary, is_learning: bool, is_paper: bool) -> None:
        self.task, self.atoms, self.is_learning, self.is_paper = task, atoms, is_learning, is_paper
        self.codes: Tensor | None = None

    def step(self, data: Data, weight: float) -> Tensor:
        image = self._code(Batch.of(data), weight)
        return image if self.is_paper else data.operator.prox(image, data.y, (data.sigma / _MODEL_ERROR) ** 2 + 1e-6)

    def __call__(self, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
        return self._code(Batch.plain(noisy[None]), _THRESHOLD * level)

    def _code(self, batch: Batch, weight: float) -> Tensor:
        pieces, paste = self.atoms.cut_batch(batch)
        self.codes = self.atoms.code(pieces, weight, _CODING_STEPS, self.codes)
        image = paste(self.atoms.synthesise(self.codes))[0]
        if self.is_learning:
            self.atoms.learn(pieces, self.codes)
        return image


def dictionary(task: Task, options: CdlOptions) -> Steps:
    atoms = network_for(task) if task.model else _first_patches(task, options)
    coder = Coder(task, atoms, task.model is None, options.preset == "paper")
    if isinstance(atoms, Patches) and not task.only_masks:
        outcome = yield from plug(task, PnpOptions(weight=options.weight), coder)
    else:
        usual = max((yield from portion(pilot(task), 0, 0.1)).weight * 3, 0.02) if task.data.is_image else 0.1
        first = min(8 * usual, 1 + 2 * task.data.sigma)  # much more leaves no code, and so no slope to follow
        path = Path(first, min(usual, first / 2), 2, *_CODINGS[task.effort])
        outcome = yield from portion(tune(coder, task, path, options.weight), 0.1, 1)
    learned = atoms.atoms.detach()
    return replace(outcome, atoms=learned).noting(atoms=len(learned), atom_size=max(learned.shape[2:]))


def patch_design(signal: Shape, atoms: int | None, side: int | None, preset: str) -> dict[str, Any]:
    side = side or (_PAPER_SIDE if preset == "paper" else _SIDE[long_axes(signal)])
    size = tuple(min(side, length) for length in signal)
    return {"kind": "patches", "width": atoms or (_PAPER_ATOMS if preset == "paper" else prod(size)), "support": size}


def _first_patches(task: Task, options: CdlOptions) -> Patches:
    """Cosines, in one mix of the channels after another; for the paper's preset, and past those, random atoms."""
    (channels, *signal), random = task.data.operator.signal_shape, task.random()
    design = patch_design(tuple(signal), options.atoms, options.atom_size, options.preset)
    design["width"] *= 1 if options.atoms or channels == 1 else 2
    patches = Patches(
        Architecture(channels=channels, is_complex=task.is_complex, dimensions=len(signal), **design), random
    )
    if options.preset != "paper":
        waves, mixes = (
            cosine_basis(design["support"], random.device, design["width"]),
            cosine_basis((channels,), random.device, channels),
        )
        cosines = (mixes[:, None, :, None] * waves.flatten(1)[None, :, None]).flatten(0, 1)[: design["width"]]
        patches.weight[: len(cosines)] = cosines.view(-1, *patches.weight.shape[1:])
    return patches.requires_grad_(False)

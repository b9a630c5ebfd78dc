"""Figures 1, 2 and A: when does dictionary learning find the atoms that made the signals?"""

from functools import cache

import numpy as np
from numpy.random import Generator

from benchmarks.papers import plots
from benchmarks.papers.learning import fit, part
from benchmarks.papers.study import Row, Study, levels, mean, oracle, where
from nullsight_core.problem import Part
from nullsight_core.schemas import Array, Matrix, Noise
from nullsight_core.schemas.models import Architecture
from nullsight_solvers.batches import Batch
from nullsight_solvers.coding import recovery_score
from nullsight_solvers.networks.dictionaries import Patches
from nullsight_solvers.randomness import Random

_RECOVERED = 0.95
# Of FISTA, between two moves of the patches' atoms.
_CODING_STEPS = 10
_EXACT = Noise(sigma=0)


def figure_1(study: Study) -> plots.Page:
    rows = oracle(study.sweep("one_matrix", through_matrices), "score", "m", "sparsity", "seed")
    curves = plots.curves(rows, "m", "score", "sparsity") | {"best in the range": plots.curve(rows, "m", "ceiling")}
    return plots.Page("Recovery through one matrix", rows, [[plots.lines("", "m", "recovery score", curves)]])


def figure_2(study: Study) -> plots.Page:
    rows = oracle(study.sweep("many_matrices", through_matrices), "score", "m", "operators", "seed")
    photo = study.sweep("patches", from_patches)
    scores = {
        "same first atoms": plots.curve(photo, "missing", "score"),
        "other first atoms": plots.curve(photo, "missing", "score_from_elsewhere"),
    }
    panels = [
        plots.lines("Gaussian matrices", "operators", "recovery score", plots.curves(rows, "operators", "score", "m")),
        plots.lines("Patches", "share missing", "PSNR (dB)", {"": plots.curve(photo, "missing", "psnr")}),
        plots.lines("Patches", "share missing", "weighted recovery score", scores),
    ]
    return plots.Page("Recovery through many operators", rows + photo, [panels])


def figure_a(study: Study) -> plots.Page:
    rows = oracle(study.sweep("masks", through_masks), "score", "kept", "sparsity", "samples", "seed")

    def limit(title: str, x: str, y: str, value: str, extreme: type) -> plots.Panel:
        def cell(here: list[Row]) -> float:
            won = (each for each in levels(here, value) if mean(where(here, **{value: each}), "score") >= _RECOVERED)
            return extreme(won, default=np.nan)

        return plots.heatmap(title, rows, x, y, cell, max(levels(rows, value)), "g")

    panels = [
        limit("Fewest samples", "kept", "sparsity", "samples", min),
        limit("Densest codes", "kept", "samples", "sparsity", max),
        limit("Least share kept", "sparsity", "samples", "kept", min),
    ]
    return plots.Page(f"What a score of {_RECOVERED} takes through masks (–: never reached)", rows, [panels])


def through_matrices(
    study: Study, n: int, samples: int, sparsity: float, m: int, operators: int, weight: float, steps: int, seed: int
) -> Row:
    random = np.random.default_rng(seed)
    truth, signals = _sparse_signals(n, samples, sparsity, random)
    matrices = random.normal(size=(operators, m, n))
    groups = zip(matrices, np.array_split(signals, operators), strict=True)
    parts = [part(Matrix(matrix=A, noise=_EXACT), x @ A.T) for A, x in groups]
    atoms = _learn(study, parts, weight * m / n, steps, seed)
    onto_range = np.linalg.pinv(matrices.reshape(-1, n)) @ matrices.reshape(-1, n)
    return {
        "score": recovery_score(atoms, truth),
        "ceiling": recovery_score(truth @ onto_range, truth),
        "kernel_energy": float(np.square(atoms - atoms @ onto_range).sum() / np.square(atoms).sum()),
    }


def through_masks(
    study: Study, n: int, samples: int, sparsity: float, kept: float, weight: float, steps: int, seed: int
) -> Row:
    random = np.random.default_rng(seed)
    truth, signals = _sparse_signals(n, samples, sparsity, random)
    masks = random.random(signals.shape) < kept
    # Through a `Mask` the signals would count as pictures, and lose their means.
    holed = part(Matrix(matrix=np.eye(n), noise=_EXACT), np.where(masks, signals, np.nan)[masks.any(1)])
    return {"score": recovery_score(_learn(study, [holed], weight * kept, steps, seed), truth)}


def from_patches(study: Study, side: int, missing: float, weight: float, steps: int, seed: int) -> Row:
    """The atoms learned through a mask, against those of the whole picture from the same start and from another."""
    atoms, usage, psnr = _patches(study, side, missing, weight, steps, seed)
    same, other = (_patches(study, side, 0.0, weight, steps, start)[0] for start in (seed, seed + 1))
    scores = {"score": recovery_score(atoms, same, usage), "score_from_elsewhere": recovery_score(atoms, other, usage)}
    return {"psnr": psnr, **scores}


def _sparse_signals(n: int, samples: int, sparsity: float, random: Generator) -> tuple[Array, Array]:
    atoms = random.normal(size=(n, n))
    codes = random.normal(size=(samples, n)) * (random.random((samples, n)) < sparsity)
    return atoms, codes[codes.any(1)] @ atoms


def _learn(study: Study, parts: list[Part], weight: float, steps: int, seed: int) -> Array:
    """Callers scale λ by the share that is measured, since an atom's match with a measurement shrinks by as much."""
    return fit(study, parts, "dictionary", seed, preset="paper", weight=weight, steps=steps).weights["weight"][:, 0]


@cache
def _patches(
    study: Study, side: int, missing: float, weight: float, steps: int, seed: int
) -> tuple[Array, Array, float]:
    """Equation 5 with 100 atoms of side 10: the atoms, their usage, and the PSNR."""
    truth, random = study.tensor(study.flowers(side))[None, None], Random(seed, study.device)
    design = Architecture(kind="patches", channels=1, is_complex=False, dimensions=2, width=100, support=(10, 10))
    dictionary, codes = Patches(design, random), None
    pieces, paste = dictionary.cut_batch(Batch.plain(truth, (random.uniform(*truth.shape) >= missing).float()))
    for _ in range(steps):
        codes = dictionary.code(pieces, weight, _CODING_STEPS, codes)
        dictionary.learn(pieces, codes)
    error = (paste(dictionary.synthesise(codes)) - truth).square().mean()
    return dictionary.atoms.cpu().numpy(), codes.abs().sum(0).cpu().numpy(), -10 * float(error.log10())

"""The methods that see one picture and nothing else. As in the paper, the truth picks among each one's λs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from benchmarks.papers.convolutional import CLEAN, alternate, falling, learn, random_atoms
from benchmarks.papers.damage import DAMAGES
from benchmarks.papers.learning import skipnet_of
from benchmarks.papers.study import Row, Study
from nullsight_core.schemas import Array, OperatorSpec, Recipe
from nullsight_solvers import reconstruct

# These span the paper's values, which for total variation go down to 0.01².
_WEIGHTS = (0.1, 0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001)
# CDL's λ falls from the first of these to the paper's least. Atoms from the clean picture stop at the last.
_FIRST_WEIGHT, _LEAST_WEIGHT, _CLEAN_WEIGHT = 0.3, 0.01, 0.05
_SUPERVISED_WEIGHTS = [0.1, 0.05, 0.02, 0.01]


@dataclass(frozen=True)
class Work:
    atoms: int
    atom_side: int
    codings: int
    dip_width: int
    dip_steps: int


def score(study: Study, task: str, side: int, level: float, noise: float, method: str, **work: int) -> Row:
    """Of the grey picture. `level` is the share of pixels kept, or the blur's σ."""
    return _best(study, study.flowers(side)[None], task, level, noise, method, Work(**work))[0]


def show(study: Study, task: str, side: int, level: float, noise: float, method: str, **work: int) -> Row:
    """The same in colour, with the result."""
    scores, image = _best(study, study.flowers(side, is_grey=False), task, level, noise, method, Work(**work))
    return scores | {"image": image.astype(float).round(5).tolist()}


def _best(
    study: Study, truth: Array, task: str, level: float, noise: float, method: str, work: Work
) -> tuple[Row, Array]:
    damage = DAMAGES[task](truth.shape[-1], level, noise)
    attempts = _attempts(study, damage.measure(truth), damage.spec, method, work)
    scored = ((damage.scores(image, truth) | {"weight": weight}, image) for weight, image in attempts)
    return max(scored, key=lambda pair: pair[0]["full"])


def _attempts(study: Study, y: Array, spec: OperatorSpec, method: str, work: Work) -> Iterator[tuple[Any, Array]]:
    """Each λ with its result, for y as (channel, Y, X)."""

    def run(name: str, **options: Any) -> tuple[Any, Array]:
        result = reconstruct(y, spec, Recipe(method=name, options=options, axes="CYX"), device=study.device)
        return result.report.parameters.get("weight"), result.image

    def code(atoms: Array, weights: list[float], is_learning: bool) -> Iterator[tuple[Any, Array]]:
        for codings in zip(*(alternate(study, own, spec, atoms, weights, is_learning) for own in y), strict=True):
            yield codings[0].weight, np.stack([coding.image for coding in codings])

    match method.split():
        case ["tv" | "wavelet"]:
            yield from (run(method, preset="paper", weight=weight) for weight in _WEIGHTS)
        case ["dip"]:
            with skipnet_of(work.dip_width):
                result = run("dip", preset="paper", steps=work.dip_steps)
            yield result
        case ["cdl"]:
            weights = falling(_FIRST_WEIGHT, _LEAST_WEIGHT, work.codings)
            yield from code(random_atoms(work.atoms, work.atom_side), weights, True)
        case ["supervised", "cdl"]:
            side = y.shape[-1] if spec.kind == "mask" else y.shape[-1] - len(spec.kernel) + 1
            yield from code(_clean_atoms(study, side, work), _SUPERVISED_WEIGHTS, False)
        case ["default", name]:
            yield run(name)


@cache
def _clean_atoms(study: Study, side: int, work: Work) -> Array:
    """The paper's supervised dictionary is learned on the very picture that is then damaged."""
    weights = falling(_FIRST_WEIGHT, _CLEAN_WEIGHT, work.codings)
    return learn(study, study.flowers(side), CLEAN, random_atoms(work.atoms, work.atom_side), weights).atoms

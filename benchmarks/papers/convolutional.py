"""The product's solver of equation 6, stepped here so that a sweep can see its atoms and codes at every λ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.papers.study import Study
from nullsight_core.problem import build_problem
from nullsight_core.schemas import Array, Identity, Noise, OperatorSpec, Recipe
from nullsight_solvers.atoms import unit_norm
from nullsight_solvers.methods.cdl_paper import CODING_STEPS, Alternation
from nullsight_solvers.prepare import prepare
from nullsight_solvers.solution import restore

CLEAN = Identity(noise=Noise(sigma=0))


@dataclass(frozen=True)
class Coding:
    weight: float
    image: Array
    atoms: Array
    usage: Array
    """Each atom's Σ|z|."""


def random_atoms(count: int, side: int, seed: int = 0) -> Array:
    return np.random.default_rng([seed, 2]).normal(size=(count, side, side))


def falling(first: float, last: float, codings: int) -> list[float]:
    """Atoms learn quickly only while the codes are sparse, so λ starts high."""
    return np.geomspace(first, last, codings).tolist()


def alternate(
    study: Study,
    y: Array,
    spec: OperatorSpec,
    atoms: Array,
    weights: list[float],
    is_learning: bool = True,
    is_centred: bool = True,
) -> Iterator[Coding]:
    """One coding of a grey picture at each λ. With `is_centred`, the atoms need not carry its mean."""
    task = prepare(build_problem(y, spec), 0, spec.noise, Recipe(method="cdl"), study.device)
    solver = Alternation(task, unit_norm(study.tensor(atoms)))
    solver.is_learning, solver.zero = is_learning, solver.zero * (not is_centred)
    for weight in weights:
        for _ in range(CODING_STEPS):
            image = solver.step(task.data, weight / task.units.weight)
        usage = solver.codes.abs().flatten(0, -2).sum(0)
        yield Coding(weight, restore(task, image)[0], solver.atoms.cpu().numpy(), usage.cpu().numpy())


def learn(study: Study, y: Array, spec: OperatorSpec, atoms: Array, weights: list[float]) -> Coding:
    *_, last = alternate(study, y, spec, atoms, weights)
    return last

"""The poster's phase plot and two tables: networks trained on measurements through many operators."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.cases import TASKS, Case
from benchmarks.papers import plots
from benchmarks.papers.ambient_gan import AmbientGan
from benchmarks.papers.learning import fit, part
from benchmarks.papers.study import Row, Study, levels, mean, middle, shrunk, where
from nullsight_core.problem import Model
from nullsight_core.schemas import Array, Mask, Matrix, Noise, OperatorSpec, Recipe
from nullsight_solvers import reconstruct, simulate

_EXACT = Noise(sigma=0)
# The poster's k: the dimension of the set of digits.
_DIMENSION = 12
_LOSSES = {
    "AmbientGAN": {"preset": "paper"},
    "splitting": {"preset": "paper", "loss": "splitting"},
    "MOI": {"preset": "paper"},
    "supervised": {"preset": "paper", "loss": "supervised"},
    "default moi": {"network": None},
}


def phase(study: Study) -> plots.Page:
    rows = study.sweep("phase", digits)

    def is_enough(row: Row) -> bool:
        return row["m"] > _DIMENSION + row["side"] ** 2 / row["operators"]

    def panel(method: str) -> plots.Panel:
        gain, darkest = partial(mean, key="gain"), max(row["gain"] for row in rows)
        return plots.heatmap(
            method, where(rows, method=method), "operators", "m", gain, max(darkest, 1), "z.1f", is_enough
        )

    panels = [panel(method) for method in levels(rows, "method")]
    return plots.Page(f"MNIST: dB over A†y (red: m > {_DIMENSION} + n/G)", rows, [panels])


def table(name: str, study: Study) -> plots.Page:
    rows = study.sweep(f"{name}_table", {"inpainting": photographs, "mri": brains}[name])
    cells = [f"{row['psnr']:.2f} ± {row['deviation']:.2f}" for row in rows]
    panel = plots.table([row["method"] for row in rows], [cells])
    return plots.Page(f"Test PSNR in dB: {name}", rows, [[panel]], (1.6 * len(rows), 0.9))


def digits(study: Study, side: int, m: int, operators: int, samples: int, tests: int, **training: Any) -> Row:
    def draw(random: Generator) -> OperatorSpec:
        return Matrix(matrix=random.normal(size=(m, side**2)) / m**0.5, signal_shape=(side, side), noise=_EXACT)

    counts = {"x_train": samples, "x_test": tests}
    train, test = (shrunk(study.collection("mnist.npz", key)[:count], side) for key, count in counts.items())
    specs = _operators(draw, operators)
    trivial = _entrant(study, specs, train, test, "A†y")["psnr"]
    if training["method"] == "mean digit":
        psnr = _filled_with(train.mean(0), specs, test)
    else:
        psnr = _entrant(study, specs, train, test, network="mlp", **training)["psnr"]
    return {"psnr": psnr, "gain": psnr - trivial}


def _filled_with(usual: Array, specs: Sequence[OperatorSpec], test: Array) -> float:
    """The PSNR of A†y with one picture's part in the kernel: what is gained without knowing the set of digits."""
    scores = []
    for truth, spec in zip(test, cycle(specs)):
        y = spec.matrix @ truth.ravel()
        image = usual.ravel() + np.linalg.pinv(spec.matrix) @ (y - spec.matrix @ usual.ravel())
        scores.append(Case("", "", y, spec, truth).psnr(image))
    return float(np.mean(scores))


def photographs(study: Study, side: int, operators: int, **training: Any) -> Row:
    specs = _operators(lambda random: Mask(mask=random.random((side, side)) < 0.5, noise=_EXACT), operators)
    train, test = (middle(study.collection("photos160.npz", key), side) for key in ("train", "test"))
    return _entrant(study, specs, train, test, network="unet", **training)


def brains(study: Study, side: int, operators: int, **training: Any) -> Row:
    def draw(random: Generator) -> OperatorSpec:
        return TASKS["mri4"](np.ones((side, side)), random)[1].model_copy(update={"noise": _EXACT})

    train, test = (shrunk(study.collection("brain256.npz", key), side) for key in ("train", "test"))
    return _entrant(study, _operators(draw, operators), train, test, network="unrolled", **training)


def _operators(draw: Callable[[Generator], OperatorSpec], count: int) -> list[OperatorSpec]:
    random = np.random.default_rng(0)
    return [draw(random) for _ in range(count)]


def _entrant(
    study: Study, specs: Sequence[OperatorSpec], train: Array, test: Array, method: str, **training: Any
) -> Row:
    model = None if method == "A†y" else _train(study, specs, train, method, **training)
    recipe, scores = Recipe(method="moi" if model else "pseudoinverse"), []
    for number, truth in enumerate(test):
        spec = specs[number % len(specs)]
        y = _measure(truth[None], spec)[0]
        image = reconstruct(y, spec, recipe, model=model, device=study.device).image
        scores.append(Case(method, str(number), y, spec, truth).psnr(image))
    return {"psnr": float(np.mean(scores)), "deviation": float(np.std(scores))}


def _train(
    study: Study, specs: Sequence[OperatorSpec], clean: Array, method: str, rate: float, **options: Any
) -> Model:
    """Each signal is measured once, through one of the operators. The default keeps its own network and rate."""

    def adjust(learner: Any) -> None:
        if learner.is_paper:
            learner.rate = rate
        if method == "AmbientGAN":
            learner.loss = AmbientGan(learner, study.device)

    groups = [(spec, clean[number :: len(specs)]) for number, spec in enumerate(specs)]
    parts = [part(spec, _measure(own, spec), own if method == "supervised" else None) for spec, own in groups]
    return fit(study, parts, "moi", adjust=adjust, **options | _LOSSES[method])


def _measure(clean: Array, spec: OperatorSpec) -> Array:
    return simulate(clean, spec, axes="NYX")[0]

"""Plug-and-play with the paper's DnCNN, trained on clean pictures or on the measurements alone (equations 8, 9)."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from torch import Tensor

from benchmarks.papers.convolutional import CLEAN
from benchmarks.papers.damage import SPACES, Damage, deblurring, inpainting
from benchmarks.papers.learning import dncnn_of, fit, part
from benchmarks.papers.spectra import radial_power
from benchmarks.papers.study import Row, Study, mean, middle, where
from nullsight_core.problem import Model, Part, build_problem
from nullsight_core.schemas import Array, OperatorSpec, Recipe
from nullsight_solvers.methods.pilot import Pilot
from nullsight_solvers.methods.pnp import proximal_gradient
from nullsight_solvers.networks.stored import network_for
from nullsight_solvers.prepare import prepare
from nullsight_solvers.solution import restore
from nullsight_solvers.task import Outcome, Task

_PHOTOS = "photos160.npz"
_PASSES = 10
# The paper picks the training's noise and epoch by the truth. Picking a step instead needs only one training.
_STOPS = (1, 2, 3, 5, 10, 20, 30, 50, 70, 100)


def score(
    study: Study, task: str, side: int, level: float, noise: float, method: str, tests: int, **training: int
) -> Row:
    """The test pictures' mean scores, at the step that the truth likes best; and the full score at the last."""
    damage, truths = _damage(task, side, level, noise), _photos(study, "test", side)[:tests]
    model = _denoiser(study, damage, side, method, training)
    rows = [
        {"step": step} | damage.scores(image, truth)
        for y, truth in zip(damage.measure(truths, 1), truths, strict=True)
        for step, image in _iterates(study, y, damage.spec, model)
    ]
    means = [{key: mean(where(rows, step=step), key) for key in ("step", *SPACES)} for step in _STOPS]
    return max(means, key=lambda row: row["full"]) | {"last": means[-1]["full"]}


def added_frequencies(study: Study, side: int, level: float, method: str, **training: int) -> Row:
    """The spectra of blurred pictures before and after ten passes through the denoiser (equation 18).

    `match` is the correlation, in the blur's kernel, of what the passes added with what was lacking.
    """
    damage, truths = _damage("deblurring", side, level, 0.0), _photos(study, "test", side)
    model, blurred = _denoiser(study, damage, side, method, training), damage.measure(truths)
    denoised = np.stack([_denoised(study, picture, model) for picture in blurred])
    pictures = {"clean": truths, "blurred": blurred, "denoised": denoised}
    spectra = {name: radial_power(values) for name, values in pictures.items()}
    added, lacking = (change - damage.project(change) for change in (denoised - blurred, truths - blurred))
    match = float(np.corrcoef(added.ravel(), lacking.ravel())[0, 1])
    return {"match": match, "frequency": spectra["clean"][0]} | {name: power for name, (_, power) in spectra.items()}


def _damage(task: str, side: int, level: float, noise: float) -> Damage:
    """The blur is periodic, so that the measurement is a picture of the same size."""
    return inpainting(side, level, noise) if task == "inpainting" else deblurring(side, level, noise, "periodic")


def _photos(study: Study, key: str, side: int) -> Array:
    return middle(study.collection(_PHOTOS, key), side)


def _denoiser(study: Study, damage: Damage, side: int, method: str, training: Row) -> Model:
    if method == "supervised pnp":
        return _supervised(study, side, **training)
    return _train(study, part(damage.spec, damage.measure(_photos(study, "train", side))), **training)


@cache
def _supervised(study: Study, side: int, **training: int) -> Model:
    clean = _photos(study, "train", side)
    return _train(study, part(CLEAN, clean, clean), loss="supervised", **training)


def _train(study: Study, pictures: Part, width: int, layers: int, **options: Any) -> Model:
    with dncnn_of(width, layers):
        return fit(study, [pictures], "pnp", preset="paper", **options)


def _task(study: Study, y: Array, spec: OperatorSpec, model: Model) -> Task:
    return prepare(build_problem(y, spec), 0, spec.noise, Recipe(method="pnp"), study.device, model)


def _blind(task: Task, x: Tensor, *ignored: Any) -> Tensor:
    """A DnCNN takes neither the noise level nor the guide that the loop offers."""
    return network_for(task)(x[None], None)[0]


def _iterates(study: Study, y: Array, spec: OperatorSpec, model: Model) -> Iterator[tuple[int, Array]]:
    task = _task(study, y, spec, model)
    guide = Pilot(task, Outcome(task.data.y, None))
    for step, x in enumerate(proximal_gradient(task, guide, partial(_blind, task), task.data, 0, _STOPS[-1]), 1):
        if step in _STOPS:
            yield step, restore(task, x)[0]


def _denoised(study: Study, picture: Array, model: Model) -> Array:
    task = _task(study, picture, CLEAN, model)
    x = task.data.y
    for _ in range(_PASSES):
        x = _blind(task, x)
    return restore(task, x)[0]

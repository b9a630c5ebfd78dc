"""Collections for the training benchmarks: clean signals measured through a set of operators."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import signal

from benchmarks.cases import TASKS, Case, folder_scenes
from nullsight_core.problem import Part
from nullsight_core.schemas import Array, Blur, Mask, Matrix, Mri, OperatorSpec

_MEASUREMENTS = 100
# Sparse signals: their number and length, the share of atoms in each, and the matrices' number and rows.
_SIGNALS, _LENGTH, _SPARSITY, _MATRICES, _ROWS = 10_000, 100, 0.1, 5, 60


@dataclass(frozen=True)
class Setting:
    file: str
    keys: tuple[str, str]
    """Of the training and the test signals."""
    operators: int
    draw: Callable[[tuple[int, ...], Generator], OperatorSpec]
    noise: Callable[[Array], Any]


def _matrix(shape: tuple[int, ...], random: Generator) -> OperatorSpec:
    matrix = random.normal(size=(_MEASUREMENTS, int(np.prod(shape)))) / _MEASUREMENTS**0.5
    return Matrix(matrix=matrix.astype(np.float32), signal_shape=shape)


def _mask(shape: tuple[int, ...], random: Generator) -> OperatorSpec:
    return Mask(mask=random.random(shape) < 0.5)


def _task(name: str) -> Callable[[tuple[int, ...], Generator], OperatorSpec]:
    return lambda shape, random: TASKS[name](np.ones(shape), random)[1]


SETTINGS = {
    "digits": Setting("mnist.npz", ("x_train", "x_test"), 40, _matrix, lambda x: 0),
    "photos": Setting("photos160.npz", ("train", "test"), 40, _mask, lambda x: 0),
    "brain": Setting("brain256.npz", ("train", "test"), 40, _task("mri4"), lambda x: 0.005),
    "photos-20db": Setting("photos160.npz", ("train", "test"), 1, _mask, lambda x: 0.1 * x.std((1, 2), keepdims=True)),
    "photos-blur": Setting("photos160.npz", ("train", "test"), 1, _task("blur-gauss"), lambda x: 0.01),
}


def make(
    name: str, folder: Path, operators: int | None, tests: int, seed: int, others: Path | None = None
) -> tuple[list[Part], list[Case]]:
    """Each signal is measured once, through one of the operators. Only supervised training reads the references."""
    setting, random = SETTINGS[name], np.random.default_rng(seed)
    with np.load(folder / setting.file) as file:
        train, test = ((file[key] / 255).astype(np.float32) for key in setting.keys)
    specs = [setting.draw(train.shape[1:], random) for _ in range(operators or setting.operators)]
    parts, cases = [], []
    for number, spec in enumerate(specs):
        y, clean = _measure(train[number :: len(specs)], spec, setting, random)
        axes = "NX" if y.ndim == 2 else "NYX"
        parts.append(Part(f"{name} {number}", spec, lambda y=y, axes=axes: (y, axes), lambda clean=clean: clean))
    scenes = [(name, scene) for scene in test[:tests]]
    for picture in folder_scenes(others, ()).values() if others else ():
        spare = np.subtract(picture.shape, train.shape[1:]) // 2
        scenes.append(("other", picture[tuple(map(slice, spare, spare + train.shape[1:]))].astype(np.float32)))
    for number, (task, scene) in enumerate(scenes):
        spec = specs[number % len(specs)]
        y, clean = _measure(scene[None], spec, setting, random)
        cases.append(Case(task, str(number), y[0], spec, clean[0]))
    return parts, cases


def sparse_signals(operators: int | None, seed: int) -> tuple[list[Part], Array]:
    """Sparse sums of a square Gaussian dictionary's atoms, through Gaussian matrices; and the atoms."""
    random, parts = np.random.default_rng(seed), []
    atoms = random.normal(size=(_LENGTH, _LENGTH))
    codes = random.normal(size=(_SIGNALS, _LENGTH)) * (random.random((_SIGNALS, _LENGTH)) < _SPARSITY)
    for number, signals in enumerate(np.array_split(codes @ atoms, operators or _MATRICES)):
        matrix = random.normal(size=(_ROWS, _LENGTH))
        parts.append(Part(f"sparse {number}", Matrix(matrix=matrix), lambda y=signals @ matrix.T: (y, "NX")))
    return parts, atoms


def _measure(clean: Array, spec: OperatorSpec, setting: Setting, random: Generator) -> tuple[Array, Array]:
    """The measurements, and the part of the signals that is scored."""

    def noisy(values: Array) -> Array:
        return random.normal(values, setting.noise(clean)).astype(np.float32)

    match spec:
        case Matrix():
            return noisy(clean.reshape(len(clean), -1) @ spec.matrix.T), clean
        case Mri():
            k = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(clean, (1, 2)), norm="ortho"), (1, 2))
            return spec.mask * (noisy(k.real) + 1j * noisy(k.imag)), clean
        case Blur():
            frame = slice(len(spec.kernel) // 2, -(len(spec.kernel) // 2))
            return noisy(signal.fftconvolve(clean, spec.kernel[None], "valid", (1, 2))), clean[:, frame, frame]
    return spec.mask * noisy(clean), clean

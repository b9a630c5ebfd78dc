"""Benchmark cases: a measurement, its operator and the truth, generated or read from a folder."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

import numpy as np
import skimage
from numpy.random import Generator
from scipy import signal

from nullsight_core import formats
from nullsight_core.schemas import Array, Blur, Identity, InputError, Mask, Mri, OperatorSpec

DENOISE_SIGMA = 25 / 255
_KERNEL_SIDE = 17
_SAMPLES = {"camera": "camera", "astronaut": "astronaut", "cell": "cell", "phantom": "shepp_logan_phantom"}

# A measurement, its operator, and the part of the scene that is scored.
_Damage: TypeAlias = tuple[Array, OperatorSpec, Array]


@dataclass(frozen=True)
class Case:
    task: str
    image: str
    measurement: Array
    spec: OperatorSpec
    truth: Array

    def psnr(self, estimate: Array) -> float:
        """With peak 1, after taking the magnitude of a complex estimate and clipping to [0, 1]."""
        estimate = np.abs(estimate) if np.iscomplexobj(estimate) else estimate
        error = estimate.reshape(self.truth.shape).astype(np.float64).clip(0, 1) - self.truth
        return float(-10 * np.log10(max(np.mean(error**2), 1e-20)))


def _inpaint(scene: Array, random: Generator, noise: float) -> _Damage:
    mask = random.random(scene.shape) < 0.5
    return np.where(mask, random.normal(scene, noise * scene.std()), 0), Mask(mask=mask), scene


def _denoise(scene: Array, random: Generator) -> _Damage:
    return random.normal(scene, DENOISE_SIGMA), Identity(), scene


def _blur(scene: Array, random: Generator, draw: Callable[[Generator], Array]) -> _Damage:
    """The frame is smaller than the scene, so light comes in from outside it, as in a camera."""
    kernel = draw(random)
    kernel = (kernel / kernel.sum()).astype(np.float32)
    frame = slice(_KERNEL_SIDE // 2, -(_KERNEL_SIDE // 2))
    return (
        random.normal(signal.convolve(scene, kernel, "valid"), 0.01),
        Blur(kernel=kernel),
        scene[frame, frame],
    )


def _gaussian(random: Generator) -> Array:
    profile = signal.windows.gaussian(_KERNEL_SIDE, 1.5)
    return profile[:, None] * profile


def _shake(random: Generator) -> Array:
    """The exposure along a path whose velocity is a random walk, centred and scaled to fill the kernel."""
    velocity = random.normal(0, 0.12, (400, 2)).cumsum(0) + random.normal(0, 0.5, 2)
    path = velocity.cumsum(0) - velocity.cumsum(0).mean(0)
    path *= (_KERNEL_SIDE // 2 - 1) / np.abs(path).max()
    pixels = np.arange(_KERNEL_SIDE) - _KERNEL_SIDE // 2
    rows, columns = np.maximum(1 - np.abs(path.T[..., None] - pixels), 0)
    return rows.T @ columns


def _mri(scene: Array, random: Generator) -> _Damage:
    """A quarter of k-space's columns: the central 8%, and others at random."""
    width = scene.shape[1]
    sampled = np.abs(np.arange(width) - width // 2) < 0.04 * width
    sampled[random.choice(np.flatnonzero(~sampled), width // 4 - sampled.sum(), replace=False)] = True
    mask = np.tile(sampled, (len(scene), 1))
    clean = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(scene), norm="ortho"))
    return (
        mask * (random.normal(clean.real, 0.005) + 1j * random.normal(clean.imag, 0.005)),
        Mri(mask=mask),
        scene,
    )


TASKS: dict[str, Callable[[Array, Generator], _Damage]] = {
    "inpaint-clean": partial(_inpaint, noise=0.0),
    "inpaint-20db": partial(_inpaint, noise=0.1),
    "denoise": _denoise,
    "blur-gauss": partial(_blur, draw=_gaussian),
    "blur-motion": partial(_blur, draw=_shake),
    "mri4": _mri,
}


def generate(scenes: dict[str, Array], tasks: Collection[str], seed: int) -> Iterator[Case]:
    """A case depends only on its task, its image and the seed, not on what else is chosen."""
    for task in _choose(TASKS, tasks, "task"):
        for name, scene in scenes.items():
            random = np.random.default_rng([seed, crc32(task.encode()), crc32(name.encode())])
            measurement, spec, truth = TASKS[task](scene, random)
            single = np.complex64 if np.iscomplexobj(measurement) else np.float32
            yield Case(task, name, measurement.astype(single), spec, truth.astype(np.float32))


def sample_scenes(names: Collection[str], size: int) -> dict[str, Array]:
    """scikit-image's samples, made grey, square and `size` pixels wide."""
    scenes = {}
    for name in _choose(_SAMPLES, names, "image"):
        scene = _grey(name, getattr(skimage.data, _SAMPLES[name])())
        side = min(scene.shape)
        top, left = (np.array(scene.shape) - side) // 2
        scenes[name] = skimage.transform.resize(scene[top : top + side, left : left + side], (size, size))
    return scenes


def folder_scenes(folder: Path, names: Collection[str]) -> dict[str, Array]:
    """A folder's pictures, made grey, at their own size."""
    suffixes = (".png", ".tif", ".tiff", ".npy")
    paths = {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in suffixes}
    return {name: _grey(name, formats.read(paths[name]).array) for name in _choose(paths, names, "image")}


def read_cases(folder: Path, names: Collection[str], tasks: Collection[str]) -> Iterator[Case]:
    """Cases laid out as TASK/IMAGE/{measurement.npy, operator.json, truth.npy}."""
    found = [path.parent for path in sorted(folder.glob("*/*/operator.json"))]
    tasks = _choose(sorted({path.parent.name for path in found}), tasks, "task")
    names = _choose(sorted({path.name for path in found if path.parent.name in tasks}), names, "image")
    for path in found:
        if path.parent.name in tasks and path.name in names:
            measurement, truth = (formats.read(path / name).array for name in ("measurement.npy", "truth.npy"))
            yield Case(path.parent.name, path.name, measurement, formats.read_spec(path / "operator.json"), truth)


def _grey(name: str, picture: Array) -> Array:
    scene = skimage.util.img_as_float64(picture)
    scene = skimage.color.rgb2gray(scene) if scene.shape[2:] == (3,) else scene
    if scene.ndim != 2 or min(scene.shape) < 32 or not -1e-6 <= scene.min() <= scene.max() <= 1 + 1e-6:
        raise InputError(f"{name}: expected a picture of at least 32×32, in unsigned integers or within [0, 1]")
    return scene


def _choose(known: Collection[str], wanted: Collection[str], what: str) -> list[str]:
    if not known:
        raise InputError(f"the folder holds no {what}")
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"unknown {what} {unknown[0]!r}; choose from {', '.join(known)}")
    return list(dict.fromkeys(wanted or known))

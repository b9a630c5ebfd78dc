"""A generated scene of any shape, measured through each kind of operator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np
from numpy.random import Generator

from benchmarks.cases import TASKS, Case
from nullsight_core.schemas import Array, Blur, Chain, Downsample, Identity, Mask, Matrix, Mri, OperatorSpec, Radon
from nullsight_solvers import simulate

_NOISE = 0.02
# A leaf's radius in pixels, and how many leaves cover a pixel on average.
_RADII, _COVER = (3, 40), 4
# Every blur here has a kernel of this side, so a frame is this much smaller than its scene, less one.
_KERNEL_SIDE = 9
_ANGLES, _COILS = 48, 4
_LARGEST_MATRIX = 64 * 64


@dataclass(frozen=True)
class Size:
    """Written as 640x640, 256x256x3 for colour, or 16x64x64 for a stack."""

    text: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.text.split("x")))

    @property
    def is_colour(self) -> bool:
        return len(self.shape) == 3 and self.shape[-1] == 3

    @property
    def spatial(self) -> tuple[int, ...]:
        return self.shape[:-1] if self.is_colour else self.shape

    @property
    def axes(self) -> str:
        return "YXC" if self.is_colour else "ZYX"[-len(self.shape) :]


def dead_leaves(size: Size, margin: int, random: Generator) -> Array:
    """Striped balls that hide one another (Matheron's model). Its statistics are the same at every size."""
    shape = np.add(size.spatial, margin)
    scene = np.full((*shape, 3 if size.is_colour else 1), 0.5, np.float32)
    field, covered = shape + 2 * _RADII[1], 0.0
    while covered < _COVER * prod(field):
        radius = 1 / random.uniform(1 / _RADII[1], 1 / _RADII[0])
        centre, wave = random.uniform(0, field) - _RADII[1], random.normal(0, 0.4, len(shape))
        tint = random.uniform(0.25, 0.75) + random.uniform(-0.1, 0.1, scene.shape[-1])
        box = tuple(map(slice, *(np.clip(centre + side * radius, 0, shape).astype(int) for side in (-1, 1))))
        offsets = [line - middle for line, middle in zip(np.ogrid[box], centre, strict=True)]
        inside = (radius - np.sqrt(sum(line**2 for line in offsets))).clip(0, 1)[..., None]
        stripes = np.sin(sum(line * rate for line, rate in zip(offsets, wave, strict=True)))[..., None]
        scene[box] += inside * (tint + 0.06 * stripes - scene[box])
        covered += (1.7 * radius) ** len(shape)
    return scene if size.is_colour else scene[..., 0]


def _kernel(size: Size) -> Array:
    squares = sum(
        line**2 for line in np.ogrid[(slice(-(_KERNEL_SIDE // 2), _KERNEL_SIDE // 2 + 1),) * len(size.spatial)]
    )
    return np.exp(-squares / 3).astype(np.float32)


def _mask(size: Size, random: Generator) -> Mask:
    return Mask(mask=random.random(size.spatial) < 0.5)


def _lines(size: Size, random: Generator) -> Array:
    return np.broadcast_to(dict(TASKS["mri4"](np.ones((1, size.shape[-1])), random)[1])["mask"][0], size.shape)


def _coils(size: Size, random: Generator) -> Mri:
    rows, columns = np.ogrid[-1 : 1 : size.shape[0] * 1j, -1 : 1 : size.shape[1] * 1j]
    places = np.exp(2j * np.pi * np.arange(_COILS) / _COILS)[:, None, None]
    maps = places * np.exp(-(np.abs(columns + 1j * rows - places) ** 2) / 2)
    maps /= np.linalg.norm(maps, axis=0)
    return Mri(mask=_lines(size, random), coil_maps=maps.astype(np.complex64))


def _matrix(size: Size, random: Generator) -> Matrix:
    columns = prod(size.shape)
    return Matrix(matrix=random.normal(0, columns**-0.5, (columns // 4, columns)), signal_shape=size.shape)


OPERATORS: dict[str, Callable[[Size, Generator], OperatorSpec]] = {
    "identity": lambda size, random: Identity(),
    "mask": _mask,
    "blur": lambda size, random: Blur(kernel=_kernel(size)),
    "downsample": lambda size, random: Downsample(factor=2),
    "chain": lambda size, random: Chain(steps=[Blur(kernel=_kernel(size)), _mask(size, random)]),
    "mri": lambda size, random: Mri(mask=_lines(size, random)),
    "coils": _coils,
    "radon": lambda size, random: Radon(angles=np.linspace(0, 180, _ANGLES, endpoint=False)),
    "matrix": _matrix,
}


def suits(operator: str, size: Size) -> bool:
    """Whether an instrument of this kind makes such an image."""
    if operator == "matrix":
        return prod(size.shape) <= _LARGEST_MATRIX and len(size.shape) == 2
    if operator in ("coils", "radon"):
        return len(size.shape) == 2
    return operator != "mri" or not size.is_colour


@lru_cache(4)
def make(operator: str, size: Size, seed: int, scene_seed: int = 0) -> tuple[Case, str]:
    """A case and its measurement's axes. Another `scene_seed` gives another scene through the same operator."""
    margin = _KERNEL_SIDE - 1 if operator in ("blur", "chain") else 0
    spec = OPERATORS[operator](size, np.random.default_rng(seed))
    scene = dead_leaves(size, margin, np.random.default_rng([seed, scene_seed, 1]))
    measurement, axes = simulate(scene, spec, noise=_NOISE, axes=size.axes, seed=seed + scene_seed)
    frame = tuple(slice(margin // 2, margin // 2 + side) for side in size.spatial)
    return Case(operator, size.text, measurement, spec, scene[frame]), axes

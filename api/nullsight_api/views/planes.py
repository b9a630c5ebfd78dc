"""An array as pictures: one plane of it, and one tile of that."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from nullsight_core.pictures import block_means, display_range
from nullsight_core.schemas import Array, InputError
from nullsight_core.store import NotFoundError

Component: TypeAlias = Literal["magnitude", "phase"]

TILE = 512


@dataclass(frozen=True)
class Layer:
    """`array`, or `array` less `minus`, which is subtracted only where someone looks."""

    axes: str
    array: Array
    minus: Array | None = None

    @property
    def is_complex(self) -> bool:
        return any(np.iscomplexobj(part) for part in (self.array, self.minus) if part is not None)

    @property
    def picture_axes(self) -> str:
        """The axes down and across. A sinogram shows its angles, and a vector is one row."""
        spatial = [letter for letter in "ZYAX" if letter in self.axes]
        wide = [letter for letter in spatial if self.array.shape[self.axes.index(letter)] > 1]
        return "".join((wide or spatial)[-2:])

    def plane(self, at: str) -> "Layer":
        """As (channel, row, column), and a view of the same memory. `at` is like "Z12,C1"."""
        chosen, picture = self._choose(at), self.picture_axes
        sizes = dict(zip(self.axes, self.array.shape, strict=True))
        kept = ("C" if sizes.get("C") == 3 and "C" not in chosen else "") + picture
        index = tuple(slice(None) if letter in kept else chosen.get(letter, 0) for letter in self.axes)
        left = [letter for letter in self.axes if letter in kept]
        new = [axis for axis, lacking in enumerate(("C" not in kept, len(picture) == 1)) if lacking]

        def cut(array: Array) -> Array:
            return np.expand_dims(array[index].transpose([left.index(letter) for letter in kept]), new)

        return Layer("CYX", cut(self.array), None if self.minus is None else cut(self.minus))

    def values(self, region: tuple[slice, ...], component: Component) -> Array:
        values = self.array[region] if self.minus is None else self.array[region] - self.minus[region]
        if np.iscomplexobj(values):
            values = np.abs(values) if component == "magnitude" else np.angle(values)
        return values.astype(np.float32, copy=False)

    def _choose(self, at: str) -> dict[str, int]:
        chosen = {letter: int(number) for letter, number in re.findall(r"([A-Z])([0-9]+)", at)}
        for letter, number in chosen.items():
            if letter not in self.axes or letter in self.picture_axes:
                raise InputError(f"at: {letter} is not an axis to step along; this layer has {self.axes}")
            if number >= (size := self.array.shape[self.axes.index(letter)]):
                raise InputError(f"at: {letter} runs from 0 to {size - 1}")
        return chosen


def limits(plane: Layer, component: Component) -> tuple[float, float]:
    return display_range(plane.array.size, lambda step: plane.values(np.s_[:, ::step, ::step], component))


def tile(plane: Layer, level: int, row: int, column: int, component: Component) -> Array:
    """Each value is the mean of the finite ones in a block of 2^level pixels a side."""
    block, (_, height, width) = 2**level, plane.array.shape
    span = TILE * block
    if row * span >= height or column * span >= width:
        last = f"{(height - 1) // span} and {(width - 1) // span}"
        raise NotFoundError(f"at level {level}, the last row and column are {last}")
    region = (slice(None), slice(row * span, (row + 1) * span), slice(column * span, (column + 1) * span))
    values = plane.values(region, component)
    if level == 0:
        return values
    if component == "phase":  # angles have no mean
        return values[:, ::block, ::block]
    with np.errstate(invalid="ignore", over="ignore"):
        means = block_means(values, block)
        if not np.isfinite(means).all():
            finite = np.isfinite(values)
            means = block_means(np.where(finite, values, 0), block) / block_means(finite.astype(np.float32), block)
    return means.astype(np.float32)

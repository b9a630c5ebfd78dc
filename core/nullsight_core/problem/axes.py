"""What each axis of an array means, and the one layout that the solvers work in."""

from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np

from nullsight_core.schemas import Array, InputError

Shape: TypeAlias = tuple[int, ...]

SPATIAL = "ZYX"
_ORDER = "NTC" + SPATIAL


@dataclass(frozen=True)
class Layout:
    """An array's axes and shape. Packed, it is (item, channel, *spatial), with the spatial axes as Z, Y, X."""

    axes: str
    shape: Shape

    def sizes(self, letters: str) -> Shape:
        return tuple(self.shape[self.axes.index(letter)] for letter in letters if letter in self.axes)

    @property
    def spatial(self) -> Shape:
        return self.sizes(SPATIAL)

    @property
    def spatial_axes(self) -> str:
        return "".join(letter for letter in SPATIAL if letter in self.axes)

    def pack(self, array: Array) -> Array:
        """Pack an array of this shape, or one that broadcasts to it."""
        ordered = np.broadcast_to(array, self.shape).transpose(self._order)
        return ordered.reshape(prod(self.sizes("NT")), prod(self.sizes("C")), *self.spatial)

    def unpack(self, packed: Array) -> Array:
        return np.ascontiguousarray(packed.reshape(self.sizes(_ORDER)).transpose(np.argsort(self._order)))

    def with_spatial(self, spatial: Shape) -> "Layout":
        """The same items and channels on another grid."""
        sizes = dict(zip(self.axes, self.shape, strict=True))
        axes, letters = self.axes, self.spatial_axes
        if len(spatial) != len(letters):
            first = min(map(axes.index, letters))
            others = "".join(letter for letter in axes if letter not in letters)
            letters = SPATIAL[-len(spatial) :]
            axes = others[:first] + letters + others[first:]
        sizes.update(zip(letters, spatial, strict=True))
        return Layout(axes, tuple(sizes[letter] for letter in axes))

    @property
    def _order(self) -> list[int]:
        return [self.axes.index(letter) for letter in _ORDER if letter in self.axes]


def settle_axes(shape: Shape, axes: str | None, dimensions: int | None, field: str = "measurement") -> Layout:
    """Check the given axes, or find the only ones that fit an operator of so many spatial dimensions."""
    if axes is None:
        return Layout(_infer(shape, dimensions, field), shape)
    axes = axes.upper()
    if set(axes) - set(_ORDER) or len(set(axes)) != len(axes):
        raise InputError(f"axes: {axes!r} must use each of Z, Y, X, C, T and N at most once")
    if len(axes) != len(shape):
        raise InputError(f"axes: {axes!r} names {len(axes)} axes, but the {field} has shape {shape}")
    if not set(axes) & set(SPATIAL):
        raise InputError(f"axes: {axes!r} has no spatial axis (Z, Y or X)")
    return Layout(axes, shape)


def _infer(shape: Shape, dimensions: int | None, field: str) -> str:
    count = len(shape)
    if count <= min(dimensions or 2, 3):
        return SPATIAL[-count:]
    if count <= 4 and shape[-1] == 3 and count - 1 == (dimensions or 2):
        return SPATIAL[-(count - 1) :] + "C"
    # An axis of length one gives the same result whatever it is called.
    for index in (0, count - 1):
        if shape[index] == 1:
            rest = _infer(shape[:index] + shape[index + 1 :], dimensions, field)
            for letter in "NTC" if index == 0 else "CTN":
                if letter not in rest:
                    return rest[:index] + letter + rest[index:]
    choices = {
        2: "YX, NX, CX or XC",
        3: "ZYX, CYX, YXC, TYX or NYX",
        4: "CZYX, ZCYX, ZYXC, TZYX, TCYX or NYXC",
    }
    raise InputError(
        f"axes: a {field} of shape {shape} is ambiguous; set axes to say which it is, "
        f"such as {choices.get(count, 'TZCYX or TCZYX')}"
    )

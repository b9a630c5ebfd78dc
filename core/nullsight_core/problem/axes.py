"""What each axis of an array means, and the one layout that the solvers work in."""

from dataclasses import dataclass, replace
from math import prod
from typing import TypeAlias

import numpy as np

from nullsight_core.schemas import Array, InputError

Shape: TypeAlias = tuple[int, ...]

SPATIAL = "ZYX"
_LETTERS = "NTCA" + SPATIAL


@dataclass(frozen=True)
class Layout:
    """An array's axes and shape. Packed, it is (item, channel, *spatial), with the spatial axes as A, Z, Y, X."""

    axes: str
    shape: Shape
    sliced: str = ""
    """A spatial axis whose slices are separate items, as a detector's rows are in tomography."""

    def sizes(self, letters: str) -> Shape:
        return tuple(self.shape[self.axes.index(letter)] for letter in letters if letter in self.axes)

    @property
    def spatial(self) -> Shape:
        return self.sizes(self.spatial_axes)

    @property
    def spatial_axes(self) -> str:
        return "".join(letter for letter in "A" + SPATIAL if letter in self.axes and letter != self.sliced)

    @property
    def items(self) -> int:
        return prod(self.sizes("NT" + self.sliced))

    @property
    def channels(self) -> int:
        return prod(self.sizes("C"))

    def pack(self, array: Array) -> Array:
        """Pack an array of this shape, or one that broadcasts to it."""
        ordered = np.broadcast_to(array, self.shape).transpose(self._order)
        return ordered.reshape(self.items, self.channels, *self.spatial)

    def unpack(self, packed: Array) -> Array:
        return np.ascontiguousarray(
            packed.reshape([self.shape[axis] for axis in self._order]).transpose(np.argsort(self._order))
        )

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
        return replace(self, axes=axes, shape=tuple(sizes[letter] for letter in axes))

    def without(self, letters: str) -> "Layout":
        axes = "".join(letter for letter in self.axes if letter not in letters)
        return replace(self, axes=axes, shape=self.sizes(axes))

    @property
    def _order(self) -> list[int]:
        return [self.axes.index(letter) for letter in f"NT{self.sliced}C{self.spatial_axes}" if letter in self.axes]


def settle_axes(shape: Shape, axes: str | None, dimensions: int | None, field: str = "measurement") -> Layout:
    """Check the given axes, or find the only ones that fit an operator of so many spatial dimensions."""
    if axes is None:
        return Layout(_infer(shape, dimensions, field), shape)
    axes = _checked(axes, shape, field)
    if "A" in axes:
        raise InputError(f"axes: {axes!r} has an axis of angles, A, which only a radon operator's measurement has")
    return Layout(axes, shape)


def settle_coil_axes(shape: Shape, axes: str | None, dimensions: int | None, coil_axis: int) -> Layout:
    """The same, with one axis known to hold the coils."""
    if not -len(shape) <= coil_axis < len(shape) or len(shape) < 2:
        raise InputError(
            f"operator.coil_axis: a measurement of shape {shape} cannot have its coils on axis {coil_axis}"
        )
    at = coil_axis % len(shape)
    if axes is None:
        others = shape[:at] + shape[at + 1 :]
        rest = _infer(others, dimensions, "coil's measurement")
        if "C" in rest and others[rest.index("C")] == 1:
            rest = rest.replace("C", "T" if "N" in rest else "N")
    else:
        axes = _checked(axes, shape, "measurement")
        rest = axes[:at] + axes[at + 1 :]
    if "C" in rest:
        raise InputError(f"operator.coil_axis: is {coil_axis}, but another axis is C; set axes, with C for the coils")
    return settle_axes(shape, rest[:at] + "C" + rest[at:], dimensions)


def settle_sinogram_axes(shape: Shape, axes: str | None, angles: int) -> Layout:
    """Angles, detector columns and at most one axis of detector rows. Most file formats have no name for angles."""
    if axes is None and len(shape) not in (2, 3):
        raise InputError(f"axes: a sinogram of shape {shape} is ambiguous; set axes, such as AX, AZX, NAX or TAZX")
    axes = _checked(axes or ("AX" if len(shape) == 2 else "AZX"), shape, "measurement")
    if "A" not in axes:
        fitting = [letter for letter, size in zip(axes[:-1], shape, strict=False) if size == angles]
        axes = axes.replace(fitting[0] if fitting else axes[0], "A")
    rows = "".join(letter for letter in "ZY" if letter in axes)
    if "X" not in axes or len(rows) > 1:
        raise InputError(
            f"axes: {axes!r} must have X for the detector's columns, and at most one of Z and Y for its rows"
        )
    return Layout(axes, shape, rows)


def _checked(axes: str, shape: Shape, field: str) -> str:
    axes = axes.upper()
    if set(axes) - set(_LETTERS) or len(set(axes)) != len(axes):
        raise InputError(f"axes: {axes!r} must use each of Z, Y, X, C, T, N and A at most once")
    if len(axes) != len(shape):
        raise InputError(f"axes: {axes!r} names {len(axes)} axes, but the {field} has shape {shape}")
    if not set(axes) & set(SPATIAL):
        raise InputError(f"axes: {axes!r} has no spatial axis (Z, Y or X)")
    return axes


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

"""What every format shares: the loaded array, and the checks made on a header before any decoding."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata, Spacing

MAX_SAMPLES = 2**28  # a gibibyte of float32; bounds what a small compressed file can make us allocate
_LISTED = 40  # arrays named in a refusal
_MICROMETRES = {
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),  # ImageJ escapes its µ
    **{"pm": 1e-6, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6},
}
_SECONDS = {"µs": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}


@dataclass(frozen=True)
class Loaded:
    array: Array
    axes: str | None = None
    """A letter for each axis, or None if the file does not say."""
    metadata: Metadata = field(default_factory=Metadata)

    def as_kernel(self) -> Array:
        """The array in a kernel's order, Z, Y, X, where the file says that it has another."""
        if not self.axes or set(self.axes) - set("ZYX"):
            return self.array
        return self.array.transpose([self.axes.index(letter) for letter in "ZYX" if letter in self.axes])


class Borrowed(io.RawIOBase):
    """A stream for a library that would close it, map it into memory or reopen it by name."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)


def describe(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def check_header(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse what a header declares, unless it is an array of numbers of a workable size."""
    if dtype.hasobject:
        raise InputError("holds pickled Python objects, which are never loaded; save a plain numeric array")
    if dtype.kind not in "biufc":
        raise InputError(f"holds values of type {dtype}, not numbers")
    if not shape or min(shape) < 1:
        raise InputError(f"holds no image: its shape is {tuple(shape)}")
    if math.prod(shape) > MAX_SAMPLES:
        raise InputError(f"declares {describe(shape)} samples, over the limit of {MAX_SAMPLES:,}")


def choose(shapes: Mapping[str, Sequence[int]], key: str | None, default: str | None = None) -> str:
    """The array of a container that is meant: the one named, the format's default, or the only one but scalars."""
    arrays = {name: shape for name, shape in shapes.items() if math.prod(shape) > 1} or shapes
    if not arrays:
        raise InputError("holds no array of numbers")
    wanted = key or default or (next(iter(arrays)) if len(arrays) == 1 else None)
    if wanted is not None and wanted in shapes:
        return wanted
    largest = sorted(arrays, key=lambda name: -math.prod(arrays[name]))[:_LISTED]
    listing = ", ".join(f"{name} ({describe(arrays[name])})" for name in largest)
    more = f" and {len(arrays) - _LISTED} more" if len(arrays) > _LISTED else ""
    cause = "holds several arrays" if wanted is None else f"has no array {wanted!r}"
    raise InputError(f"{cause}; name one as FILE:KEY from {listing}{more}")


def read_samples(stream: IO[bytes], shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """The uncompressed samples that come next in the stream, the last axis running fastest."""
    check_header(shape, dtype)
    return np.frombuffer(bytearray(stream.read(math.prod(shape) * dtype.itemsize)), dtype).reshape(shape)


def name_axes(codes: Iterable[str], letters: Mapping[str, str]) -> str | None:
    """Our letters for a format's own, if each axis gets a different one."""
    axes = [letters.get(code, "") for code in codes]
    return "".join(axes) if all(axes) and len(set(axes)) == len(axes) else None


def widened(array: Array) -> Array:
    """The same values, for a format that has neither booleans nor half precision."""
    return array.astype({"?": "u1", "e": "f4"}.get(array.dtype.char, array.dtype), copy=False)


def plain_axes(dimensions: int) -> str:
    """The axes that a format which must name them gives to an array that has none."""
    if dimensions > 6:
        raise InputError(f"this format cannot hold an array of {dimensions} dimensions; use HDF5 or NumPy")
    return "NTCZYX"[-dimensions:]


def spacing(step: Any, unit: str | None, origin: float = 0.0) -> Spacing | None:
    """None for an uncalibrated axis, whose step is absent or zero, or whose unit is no length or time."""
    unit = str(unit).lower()
    scale = _MICROMETRES.get(unit) or _SECONDS.get(unit)
    if not scale or not step or not 0 < float(step) < math.inf or not math.isfinite(origin):
        return None
    return Spacing(step=float(step) * scale, unit="s" if unit in _SECONDS else "µm", origin=origin * scale)


def spaced(axes: Iterable[str], spacings: Mapping[str, Spacing | None], **others: Any) -> Metadata:
    """Metadata with each axis's spacing in its place."""
    ordered = tuple(spacings.get(letter) for letter in axes)
    return Metadata(spacing=ordered if any(ordered) else (), **others)

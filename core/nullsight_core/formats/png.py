"""PNG: read with every bit kept, and written for viewing."""

import logging
import struct
from collections.abc import Sequence
from typing import BinaryIO

import imagecodecs
import numpy as np

from nullsight_core.formats.base import Loaded, check_header, describe
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_HEADER = struct.Struct(">16xIIxB")  # width, height and colour type, from the IHDR chunk
_PALETTE = 3
_COLOUR_BIT = 2
# A float image's white may be 1, 255 or 65535. With each: the least maximum that is visible on that scale.
_SCALES = ((1, 1 / 32, np.uint8), (255, 8, np.uint8), (65535, 255, np.uint16))
_OVERSHOOT = 2.0  # ringing and noise stay below this multiple of white
_CLIPPING = 0.25  # the RMS that clipping may remove, as a share of the image's standard deviation

# libpng complains of colour profiles, which are not used here. Errors are raised, not logged.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(stream: BinaryIO, key: str | None) -> Loaded:
    data = stream.read()
    width, height, colour_type = _HEADER.unpack_from(data)
    check_header((height, width, 3) if colour_type & _COLOUR_BIT else (height, width), np.dtype(np.uint8))
    if b"IEND" not in data:
        raise ValueError("it ends early")
    if b"\0\0\0\x08acTL" in data[: data.find(b"IDAT")]:
        raise InputError("is an animated PNG; save its frames as a TIFF stack")
    samples = np.atleast_3d(imagecodecs.png_decode(data))
    grey = samples.shape[2] < 3 or (colour_type == _PALETTE and not np.ptp(samples[..., :3], axis=2).any())
    return Loaded(samples[..., 0], "YX") if grey else Loaded(samples[..., :3], "YXC")


def check(shape: Sequence[int], axes: str | None) -> str:
    """Return the axes, if they are those of one grey or RGB picture."""
    axes = axes or {1: "X", 2: "YX", 3: "YXC"}.get(len(shape), "")
    sizes = dict(zip(axes, shape, strict=False))
    if not axes or sizes.get("C", 1) not in (1, 3) or any(sizes[a] > 1 for a in set(axes) - set("YXC")):
        raise InputError(f"PNG holds one grey or RGB picture, not an array of {describe(shape)}; use TIFF or NumPy")
    return axes


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    axes = check(array.shape, axes)
    order = [axes.index(letter) for letter in "YXC" if letter in axes]
    shape = [array.shape[axes.index(letter)] if letter in axes else 1 for letter in "YXC"]
    picture = np.moveaxis(array, order, range(len(order))).reshape(shape)
    # A photograph has few repeats to look for, so runs alone pack it as well in a quarter of the time.
    stream.write(
        imagecodecs.png_encode(np.ascontiguousarray(_quantise(picture)), strategy=imagecodecs.PNG.STRATEGY.RLE)
    )


def _quantise(picture: Array) -> Array:
    """Keep the picture on the usual scale that it fits; if there is none, stretch it from black to white."""
    if picture.dtype in (np.uint8, np.uint16):
        return picture
    picture = (np.abs(picture) if np.iscomplexobj(picture) else picture).astype(np.float64)
    finite = np.isfinite(picture)
    values = picture[finite] if finite.any() else np.zeros(1)
    black, white, dtype = next(
        ((0, white, dtype) for white, least, dtype in _SCALES if _fits(values, least, white)),
        (values.min(), values.max(), np.uint8),
    )
    unit = (np.where(finite, picture, black) - black) / (white - black or 1)
    return np.rint(unit.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def _fits(values: Array, least: float, white: float) -> bool:
    lost = np.sqrt(np.mean((values - values.clip(0, white)) ** 2))
    return bool(least <= values.max() <= _OVERSHOOT * white and lost <= _CLIPPING * values.std() + 1e-3 * white)

"""TIFF, with the axes that ImageJ, OME and tifffile record."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, BinaryIO

import numpy as np
import tifffile

from nullsight_core.formats.base import Loaded, check_header, describe
from nullsight_core.schemas import Array, InputError

# tifffile's samples and wavelengths are channels; its tiles and mosaic positions are separate items.
_LETTERS = {**{letter: letter for letter in "ZYXCTN"}, "S": "C", "E": "C", "R": "N", "M": "N"}
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_RAMP_STEP = 1 / 16  # neighbours in a display palette differ by less than this share of white, on average

_logged: ContextVar[list[logging.LogRecord] | None] = ContextVar("tifffile_log", default=None)


def _divert(record: logging.LogRecord) -> bool:
    records = _logged.get()
    if records is not None:
        records.append(record)
    return records is None


logging.getLogger("tifffile").addFilter(_divert)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile only logs a cut-off stack, and returns the pages that are left. A bad tag is harmless."""
    records: list[logging.LogRecord] = []
    token = _logged.set(records)
    try:
        yield
    finally:
        _logged.reset(token)
    for record in records:
        if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
            raise ValueError(re.sub(r"<tifffile[^>]*> ", "", record.getMessage()))


def read(stream: BinaryIO, key: str | None) -> Loaded:
    # OME metadata can name other files, and an upload must not make the server open them.
    with _refusing_damage(), tifffile.TiffFile(stream, name="image.tif", _multifile=False) as file:
        series = _only_series(file)
        _check(series, file.filehandle.size)
        array, codes, page = series.asarray(), series.axes, series.keyframe
        if _is_indexed_picture(series, array):
            return Loaded(_look_up(page.colormap, array), "YXC")
        if _is_mistaken_for_rgba(series, array):
            return Loaded(array)
        return Loaded(*_name_axes(*_drop_alpha(array, codes, page.extrasamples)))


def _only_series(file: tifffile.TiffFile) -> Any:
    """The one image in the file, thumbnails aside."""
    images = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    if not images:
        raise ValueError("it has no pages")
    if len(images) == 1:
        return images[0]
    first = images[0]
    if all(series.kind == "shaped" and series.shape == first.keyframe.shape for series in images):
        # Frames appended one at a time each describe themselves as a whole image.
        pages = [series.keyframe for series in images]
        if all(page.hash == first.keyframe.hash for page in pages):
            shape = (len(pages), *first.shape)
            return tifffile.TiffPageSeries(pages, shape, first.dtype, "I" + first.axes, kind="generic")
    shapes = ", ".join(describe(series.shape) for series in images[:8])
    raise InputError(f"holds {len(images)} separate images ({shapes}); save the one you want by itself")


def _check(series: Any, file_size: int) -> None:
    check_header(series.shape, series.dtype)
    check_header(series.keyframe.chunks, series.dtype)
    for page in series:
        if page is None:
            raise ValueError("it lacks some of its planes")
        if any(start + count > file_size for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise ValueError("its pixels run past the end of the file")


def _is_indexed_picture(series: Any, array: Array) -> bool:
    """Whether the values are indices into unordered colours, rather than counts shown through a ramp."""
    page = series.keyframe
    if page.photometric != tifffile.PHOTOMETRIC.PALETTE or array.ndim != 2 or series.kind in ("imagej", "ome"):
        return False
    used = page.colormap[:, : max(int(array.max()), 1) + 1].astype(float)
    return bool(np.abs(np.diff(used)).mean() > _RAMP_STEP * page.colormap.max())


def _look_up(colormap: Array, indices: Array) -> Array:
    # Palettes hold 16 bits by the standard, but some writers store 8.
    colours = colormap >> 8 if colormap.max() > 255 else colormap
    return colours.T.astype(np.uint8)[indices.astype(np.intp)]


def _is_mistaken_for_rgba(series: Any, array: Array) -> bool:
    """`tifffile.imwrite` tags a bare stack of four planes as RGBA. Dropping the fourth would lose data."""
    if series.kind != "shaped" or not series.axes.endswith("SYX") or array.shape[-3] != 4:
        return False
    return "axes" not in json.loads(series.keyframe.shaped_description) and bool(np.ptp(array[..., 3, :, :]))


def _drop_alpha(array: Array, codes: str, extras: tuple[int, ...]) -> tuple[Array, str]:
    axis = codes.replace("C", "S").rfind("S")
    alpha = [index - len(extras) for index, kind in enumerate(extras) if kind in _ALPHA]
    if not alpha or axis < 0:
        return array, codes
    array = np.delete(array, alpha, axis)
    if array.shape[axis] == 1:
        return array.squeeze(axis), codes[:axis] + codes[axis + 1 :]
    return array, codes


def _name_axes(array: Array, codes: str) -> tuple[Array, str | None]:
    axes = "".join(_LETTERS.get(code, "") for code in codes.upper())
    return array, axes if len(set(axes)) == array.ndim else None


def write(stream: BinaryIO, array: Array, axes: str | None) -> None:
    options: dict[str, Any] = {"metadata": {"axes": axes} if axes else {}}
    if array.ndim > 1:  # or else a side of three or four would be taken for colour
        options["photometric"] = "minisblack"
    if axes and axes.endswith("YXC") and array.shape[-1] > 1:
        options.update(photometric="rgb" if array.shape[-1] == 3 else "minisblack", planarconfig="contig")
    elif axes and re.fullmatch("T?Z?C?YX", axes):
        # A hyperstack opens in ImageJ with its axes, but keeps no other type, nor an axis of length one.
        options["imagej"] = array.dtype in (np.uint8, np.uint16, np.float32) and 1 not in array.shape
    tifffile.imwrite(tifffile.FileHandle(stream, "wb", name="image.tif"), array, **options)

"""TIFF, with the axes that ImageJ, OME and tifffile record."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile

from nullsight_core.formats.base import Loaded, check_header, choose, name_axes, spaced, spacing
from nullsight_core.schemas import Array
from nullsight_core.schemas.metadata import Metadata, Spacing

# tifffile's samples and wavelengths are channels; its tiles and mosaic positions are separate items.
_LETTERS = {**{letter: letter for letter in "ZYXCTNA"}, "S": "C", "E": "C", "R": "N", "M": "N"}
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
        series = _series(file, key)
        _check(series, file.filehandle.size)
        array, codes, page = series.asarray(), series.axes, series.keyframe
        if _is_indexed_picture(series, array):
            array, codes = _look_up(page.colormap, array), "YXS"
        elif _is_mistaken_for_rgba(series, array):
            codes = codes.replace("S", "Q")
        else:
            array, codes = _drop_alpha(array, codes, page.extrasamples)
        return Loaded(array, name_axes(codes.upper(), _LETTERS), _metadata(file, series, codes))


def _series(file: tifffile.TiffFile, key: str | None) -> Any:
    """The image of that number, or the only one, thumbnails aside."""
    images = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    if not images:
        raise ValueError("it has no pages")
    first = images[0]
    if (
        len(images) > 1
        and not key
        and all(series.kind == "shaped" and series.shape == first.keyframe.shape for series in images)
    ):
        # Frames appended one at a time each describe themselves as a whole image.
        pages = [series.keyframe for series in images]
        if all(page.hash == first.keyframe.hash for page in pages):
            shape = (len(pages), *first.shape)
            return tifffile.TiffPageSeries(pages, shape, first.dtype, "I" + first.axes, kind="generic")
    return images[int(choose({str(index): series.shape for index, series in enumerate(images)}, key))]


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


def _metadata(file: tifffile.TiffFile, series: Any, codes: str) -> Metadata:
    if series.kind == "ome":
        return spaced(codes, _ome_spacings(file, series))
    page = series.keyframe
    described = json.loads(page.shaped_description) if (page.shaped_description or "").startswith("{") else {}
    if "nullsight" in described:
        return Metadata.model_validate(described["nullsight"])
    imagej = file.imagej_metadata or {}
    # A resolution in inches is a printer's; one in centimetres is how other software gives a pixel size.
    in_centimetres = page.resolutionunit == tifffile.RESUNIT.CENTIMETER and tuple(page.resolution) != (1, 1)
    unit = imagej.get("unit", "cm" if in_centimetres else None)
    x, y = (1 / pixels if pixels else None for pixels in page.resolution)
    spacings = {
        "X": spacing(x, unit),
        "Y": spacing(y, imagej.get("yunit", unit)),
        "Z": spacing(imagej.get("spacing"), imagej.get("zunit", unit)),
        "T": spacing(imagej.get("finterval"), imagej.get("tunit", "s")),
    }
    return spaced(codes, spacings)


def _ome_spacings(file: tifffile.TiffFile, series: Any) -> dict[str, Spacing | None]:
    images = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")
    if len(images) != len(file.series):  # some are in other files, and which is this one is not known
        return {}
    pixels = images[file.series.index(series)]
    fields = {letter: (f"PhysicalSize{letter}", "µm") for letter in "ZYX"} | {"T": ("TimeIncrement", "s")}
    return {axis: spacing(pixels.get(name), pixels.get(f"{name}Unit", unit)) for axis, (name, unit) in fields.items()}


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    described: dict[str, Any] = {"axes": axes} if axes else {}
    options: dict[str, Any] = {"metadata": described}
    if array.ndim > 1:  # or else a side of three or four would be taken for colour
        options["photometric"] = "minisblack"
    if axes and axes.endswith("YXC") and array.shape[-1] > 1:
        options.update(photometric="rgb" if array.shape[-1] == 3 else "minisblack", planarconfig="contig")
    elif axes and re.fullmatch("T?Z?C?YX", axes):
        # A hyperstack opens in ImageJ with its axes, but keeps no other type, nor an axis of length one.
        options["imagej"] = array.dtype in (np.uint8, np.uint16, np.float32) and 1 not in array.shape
    steps = {letter: each.step for letter, each in metadata.by_letter(axes or "").items()}
    if options.get("imagej"):
        described |= {name: steps[letter] for name, letter in (("spacing", "Z"), ("finterval", "T")) if letter in steps}
        if steps.keys() >= set("YX"):
            described["unit"] = "um"
            options["resolution"] = (1 / steps["X"], 1 / steps["Y"])
    elif metadata != Metadata():
        described["nullsight"] = metadata.model_dump(exclude_defaults=True)
    tifffile.imwrite(tifffile.FileHandle(stream, "wb", name="image.tif"), array, **options)

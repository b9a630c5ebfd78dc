"""Zeiss CZI: one scene at full resolution, with a mosaic's tiles in their places."""

import math
from collections import defaultdict
from typing import Any, BinaryIO
from xml.etree import ElementTree

import czifile
import imagecodecs
import numpy as np
import tifffile

from nullsight_core.formats.base import Loaded, check_header, choose, name_axes, spaced, spacing
from nullsight_core.schemas import Array, InputError

# "0" is the samples of a colour pixel. The others are blocks, phases, illuminations, rotations and views.
_LETTERS = {**{letter: letter for letter in "ZYXCT"}, "0": "C", **dict.fromkeys("BHIRV", "N")}
_ZSTD0, _ZSTD1 = 5, 6


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with czifile.CziFile(tifffile.FileHandle(stream, name="image.czi"), multifile=False) as file:
        scenes = defaultdict(list)
        # Later tiles lie on top. Blocks that are stored smaller than they are belong to the pyramid.
        for entry in sorted(file.subblock_directory, key=lambda entry: entry.mosaic_index or 0):
            if entry.stored_shape == entry.shape:
                scenes[str(dict(zip(entry.axes, entry.start, strict=True)).get("S", 0))].append(entry)
        entries = scenes[choose({name: list(_sizes(scene).values()) for name, scene in scenes.items()}, key)]
        sizes = _sizes(entries)
        array = _assemble(entries).reshape(list(sizes.values()))
        scaling = ElementTree.fromstring(file.metadata() or "<none/>").iterfind("Metadata/Scaling/Items/Distance")
    spacings = {distance.get("Id", ""): spacing(distance.findtext("Value"), "m") for distance in scaling}
    return Loaded(array[..., :3] if "0" in sizes else array, name_axes(sizes, _LETTERS), spaced(sizes, spacings))


def _bounds(entries: list[Any]) -> tuple[Array, list[int]]:
    start = np.min([entry.start for entry in entries], axis=0)
    return start, (np.max([np.add(entry.start, entry.shape) for entry in entries], axis=0) - start).tolist()


def _sizes(entries: list[Any]) -> dict[str, int]:
    pairs = zip(entries[0].axes, _bounds(entries)[1], strict=True)
    return {code: size for code, size in pairs if size > 1 or code in "YX"}


def _assemble(entries: list[Any]) -> Array:
    start, shape = _bounds(entries)
    dtype = np.result_type(*{np.dtype(entry.dtype).base for entry in entries})
    check_header(list(_sizes(entries).values()), dtype)
    array = np.zeros(shape, dtype)
    for entry in entries:
        if entry.file_part:
            raise InputError("keeps some of its planes in another file, which is never opened")
        corner = entry.start - start
        array[tuple(map(slice, corner, corner + entry.shape))] = _decode(entry)
    return array


def _decode(entry: Any) -> Array:
    block = entry.data_segment()
    if entry.compression not in (_ZSTD0, _ZSTD1):
        return block.data(resize=False)
    # czifile lacks ZEN's present default. Zstd1 has a header: its length, then whether the bytes are split.
    data, dtype = block.data(raw=True), np.dtype(entry.dtype).base
    header = data[: data[0]] if entry.compression == _ZSTD1 else b""
    plain = imagecodecs.zstd_decode(data[len(header) :], out=math.prod(entry.shape) * dtype.itemsize)
    octets = np.frombuffer(plain, np.uint8)
    if len(header) == 3 and header[2] & 1:  # every low byte, then every high byte
        octets = octets.reshape(2, -1).T.ravel()
    samples = octets.view(dtype).reshape(entry.shape)
    return samples[..., [2, 1, 0, 3][: entry.shape[-1]]] if entry.shape[-1] > 1 else samples  # stored as BGR

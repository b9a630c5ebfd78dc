"""BART's complex array. Its sizes are in a .hdr file beside the .cfl, so the two travel in one zip archive."""

import math
import re
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from nullsight_core.formats.base import Loaded, check_header, describe, name_axes, read_samples
from nullsight_core.schemas import InputError

PAIR = (".hdr", ".cfl")
_SAMPLE = np.dtype("<c8")
_HEADER_BYTES = 2**16
# BART's dimensions have fixed meanings: read-out, two phase encodings, coil, and at 10, time.
_LETTERS = {"0": "X", "1": "Y", "2": "Z", "3": "C", "10": "T"}


def bundle(path: Path) -> BinaryIO:
    """The archive of the pair that a path on this machine belongs to. Never call it with an upload's name."""
    header, samples = (path.with_suffix(suffix) for suffix in PAIR)
    path.stat()
    if not (header.is_file() and samples.is_file()):
        raise InputError(f"a BART array needs both {header.name} and {samples.name} in one folder")
    with header.open("rb") as text:
        _sizes(text.read(_HEADER_BYTES), samples.stat().st_size)
    stream = BytesIO()
    with ZipFile(stream, "w", strict_timestamps=False) as archive:
        for part in (header, samples):
            archive.write(part, part.name)
    return stream


def read(archive: ZipFile) -> Loaded:
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    headers, samples = ([name for name in names if name.endswith(suffix)] for suffix in PAIR)
    if len(headers) != 1 or len(samples) != 1:
        raise InputError("must hold one .hdr and one .cfl file, to be a BART array")
    with archive.open(headers[0]) as text:
        sizes = _sizes(text.read(_HEADER_BYTES), archive.getinfo(samples[0]).file_size)
    with archive.open(samples[0]) as member:
        array = read_samples(member, list(sizes.values())[::-1], _SAMPLE).T
    return Loaded(array, name_axes(sizes, dict.fromkeys(sizes, "N") | _LETTERS))


def _sizes(header: bytes, length: int) -> dict[str, int]:
    """By BART's number for each dimension. Those of length one are dropped from the end, and after the coils."""
    match = re.search(rb"# Dimensions\s+(\d[\d ]*)", header)
    if not match:
        raise InputError("its .hdr file has no '# Dimensions' line, so it is not BART's")
    shape = [int(size) for size in match[1].split()]
    check_header(shape, _SAMPLE)
    while len(shape) > 1 and shape[-1] == 1:
        shape.pop()
    if math.prod(shape) * _SAMPLE.itemsize != length:
        raise InputError(f"its .cfl file of {length:,} bytes is truncated, or is not the {describe(shape)} of its .hdr")
    return {str(index): size for index, size in enumerate(shape) if index < 4 or size > 1}

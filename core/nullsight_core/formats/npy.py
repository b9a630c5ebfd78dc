"""NumPy's single array. It records no axes."""

from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from nullsight_core.formats.base import Loaded, check_header
from nullsight_core.schemas import Array
from nullsight_core.schemas.metadata import Metadata


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    # Version 3 differs from 2 only in the encoding of field names, and records are refused anyway.
    old = npy_format.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(stream)
    return shape, dtype


def read(stream: IO[bytes], key: str | None = None) -> Loaded:
    check_header(*read_header(stream))
    stream.seek(0)
    return Loaded(npy_format.read_array(stream, allow_pickle=False))


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    npy_format.write_array(stream, array, allow_pickle=False)

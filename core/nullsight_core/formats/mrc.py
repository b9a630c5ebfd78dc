"""MRC2014 and CCP4 maps: electron microscopy's images, stacks and volumes."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import mrcfile
import numpy as np
from mrcfile import utils
from mrcfile.dtypes import HEADER_DTYPE

from nullsight_core.formats.base import Loaded, describe, plain_axes, read_samples, spaced, spacing
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata, Spacing

_ANGSTROMS = 1e4  # in a micrometre
_BIG_ENDIAN = 0x11  # the machine stamp's first byte


def read(stream: BinaryIO, key: str | None) -> Loaded:
    # mrcfile's own reader allocates whatever the header declares.
    header: Any = np.frombuffer(stream.read(HEADER_DTYPE.itemsize), HEADER_DTYPE).reshape(())
    order = ">" if header["machst"][0] == _BIG_ENDIAN else "<"
    header = header.view(HEADER_DTYPE.newbyteorder(order)).view(np.recarray)
    stream.seek(HEADER_DTYPE.itemsize + int(header.nsymbt))
    shape = [int(size) for size in utils.data_shape_from_header(header)]
    array = read_samples(stream, shape, utils.data_dtype_from_header(header))
    # Sections, rows and columns may lie along any of the cell's axes.
    mapping = [int(header.maps), int(header.mapr), int(header.mapc)]
    letters = "".join("XYZ"[axis - 1] for axis in mapping) if sorted(mapping) == [1, 2, 3] else "ZYX"
    starts = (header.nzstart, header.nystart, header.nxstart)
    spacings = {letter: _spacing(header, letter.lower(), int(at)) for letter, at in zip(letters, starts, strict=True)}
    stack = array.ndim == 3 and header.ispg == 0
    axes = f"N{letters}"[-array.ndim :]
    # A stack's sections are separate images, but their spacing is kept in case the user calls them Z.
    return Loaded(array, f"N{axes[1:]}" if stack else axes, spaced(axes, spacings))


def _spacing(header: Any, axis: str, start: int) -> Spacing | None:
    step = float(header.cella[axis]) / (int(header[f"m{axis}"]) or 1)
    has_origin = any(header.origin[each] for each in "xyz")
    return spacing(step, "Å", float(header.origin[axis]) if has_origin else start * step)


def check(shape: Sequence[int], axes: str | None) -> str:
    axes = axes or plain_axes(len(shape))
    if len(set(axes) - set("ZYX")) > 1:
        raise InputError(f"MRC holds images or volumes in one stack, not {axes} of {describe(shape)}; use HDF5")
    return axes


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    axes = check(array.shape, axes)
    items = [letter for letter in axes if letter not in "ZYX"]
    order = items + list("ZYX" if "Z" in axes else "YX")
    shape = [array.shape[axes.index(letter)] if letter in axes else 1 for letter in order]
    array = array.transpose([axes.index(letter) for letter in order if letter in axes]).reshape(shape)
    if array.dtype not in (np.int8, np.uint8, np.int16, np.uint16):
        array = array.astype(np.complex64 if np.iscomplexobj(array) else np.float32, copy=False)
    spacings = [metadata.by_letter(axes).get(letter) for letter in "XYZ"]
    with TemporaryDirectory() as folder:  # mrcfile writes only to a path
        path = Path(folder, "image.mrc")
        # The header's statistics are of finite values, and `set_data` warns of others.
        with mrcfile.new(path, np.nan_to_num(array, posinf=0, neginf=0)) as file:
            file.data[...] = array
            if items and "Z" not in axes:
                file.set_image_stack()
            file.voxel_size = tuple(each.step * _ANGSTROMS if each else 0 for each in spacings)
            _place(file, spacings)
        with path.open("rb") as written:
            shutil.copyfileobj(written, stream)


def _place(file: Any, spacings: list[Spacing | None]) -> None:
    """Crystallographic programs read only the start indices, so use those where the origin is on the grid."""
    starts = np.array([each.origin / each.step if each else 0 for each in spacings])
    if np.allclose(starts, starts.round(), rtol=0, atol=1e-3):
        file.nstart = tuple(starts.round().astype(int))
    else:
        file.header.origin = tuple(each.origin * _ANGSTROMS if each else 0 for each in spacings)

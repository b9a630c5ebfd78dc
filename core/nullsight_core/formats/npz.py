"""Zip archives: NumPy's, of named arrays, and one that holds BART's pair of files."""

from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from nullsight_core.formats import cfl, npy
from nullsight_core.formats.base import Loaded, choose
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with ZipFile(stream) as archive:
        shapes = {}
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    shapes[name.removesuffix(".npy")] = npy.read_header(member)[0]
        if shapes:
            with archive.open(f"{choose(shapes, key)}.npy") as member:
                return npy.read(member)
        if any(name.endswith(cfl.PAIR) for name in archive.namelist()):
            return cfl.read(archive)
        raise InputError("is a zip archive with no NumPy or BART array in it")


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    np.savez(stream, image=array)

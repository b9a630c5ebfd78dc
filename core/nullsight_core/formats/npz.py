"""NumPy's archive of named arrays."""

from typing import BinaryIO
from zipfile import ZipFile

import numpy as np

from nullsight_core.formats import npy
from nullsight_core.formats.base import Loaded, describe
from nullsight_core.schemas import Array, InputError

_LISTED = 20  # arrays named in a refusal


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with ZipFile(stream) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not keys:
            raise InputError("is a zip archive with no NumPy array in it")
        if key is None and len(keys) == 1:
            key = keys[0]
        if key not in keys:
            cause = "holds several arrays" if key is None else f"has no array {key!r}"
            raise InputError(f"{cause}; name one as FILE.npz:KEY from {_listing(archive, keys)}")
        with archive.open(f"{key}.npy") as member:
            return npy.read(member)


def _listing(archive: ZipFile, keys: list[str]) -> str:
    entries = []
    for key in keys[:_LISTED]:
        with archive.open(f"{key}.npy") as member:
            entries.append(f"{key} ({describe(npy.read_header(member)[0])})")
    return ", ".join(entries) + (", ..." if len(keys) > _LISTED else "")


def write(stream: BinaryIO, array: Array, axes: str | None) -> None:
    np.savez(stream, image=array)

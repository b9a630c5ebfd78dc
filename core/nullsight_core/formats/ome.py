"""Writing OME-TIFF. It is read as any other TIFF."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import tifffile

from nullsight_core.formats.base import plain_axes, widened
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_FIELDS = {"Z": "PhysicalSizeZ", "Y": "PhysicalSizeY", "X": "PhysicalSizeX", "T": "TimeIncrement"}


def check(shape: Sequence[int], axes: str | None) -> str:
    axes = axes or plain_axes(len(shape))
    if len(set(axes) - set("YX")) > 3:
        raise InputError(f"OME-TIFF holds three axes besides Y and X, not {axes}; use HDF5 or plain TIFF")
    return axes


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    axes = check(array.shape, axes)
    # The steps are in OME's default units.
    described: dict[str, Any] = {_FIELDS[letter]: each.step for letter, each in metadata.by_letter(axes).items()}
    for letter in "YX":
        if letter not in axes:
            array, axes = array[..., None], axes + letter
    plane = "YXC" if axes.endswith("YXC") and array.shape[-1] == 3 else "YX"
    others = "".join(letter for letter in axes if letter not in plane)
    array = array.transpose([axes.index(letter) for letter in others + plane])
    # OME has no axis for separate items, so tifffile's "tile" annotates a free one.
    described["axes"] = others.replace("N", "R") + plane.replace("C", "S")
    tifffile.imwrite(
        tifffile.FileHandle(stream, "wb", name="image.ome.tif"),
        array.astype(float) if array.dtype in (np.int64, np.uint64) else widened(array),
        ome=True,
        photometric="rgb" if plane == "YXC" else "minisblack",
        metadata=described,
    )

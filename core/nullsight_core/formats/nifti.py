"""NIfTI-1 and NIfTI-2 in one file, indexed as by NiBabel."""

import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from nullsight_core.formats.base import Loaded, check_header, plain_axes, spaced, spacing, widened
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_ORDER = "XYZTCN"
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_NOTE = "nullsight, from axes "  # in the description, so that a result is read back in its own order
_NIFTI1_SIDE = 2**15 - 1


def read(stream: BinaryIO, key: str | None) -> Loaded:
    start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = nibabel.Nifti2Header if start[4:7] == b"n+2" else nibabel.Nifti1Header
    # Without its extensions, which may declare any size, and without checks, which print.
    header: Any = kind(start[: kind.sizeof_hdr], check=False)
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    colour = dtype.names is not None
    check_header((*shape, 3) if colour else shape, dtype[0] if colour else dtype)
    if header.get_data_offset() < kind.sizeof_hdr:  # the standard reads a zero as the least offset
        header.set_data_offset(kind.sizeof_hdr + 4)
    proxy = ArrayProxy(stream, header, mmap=False)
    axes = _ORDER[: len(shape)]
    if colour:
        samples: Any = proxy.get_unscaled()
        array, axes = np.stack([samples[name] for name in "RGB"], -1), axes + "C"
    else:
        array = np.asarray(proxy)
    note = re.fullmatch(f"{_NOTE}([{_ORDER}]+)", header["descrip"].item().decode(errors="replace"))
    wanted = note[1] if note and _spread(note[1]) == axes else axes
    if any(size > 1 for letter, size in zip(axes, array.shape, strict=False) if letter not in wanted):
        wanted = axes  # another program has changed the array, and kept the description
    return Loaded(_arrange(array, axes, wanted) if wanted != axes else array, wanted, _metadata(header, wanted))


def _metadata(header: Any, axes: str) -> Metadata:
    length, time = header.get_xyzt_units()
    scale = _MILLIMETRES.get(length, 1)  # an unknown length is by custom the millimetre
    steps = header["pixdim"][1:5].astype(float)
    spacings = {letter: spacing(step * scale, "mm") for letter, step in zip("XYZ", steps, strict=False)}
    spacings["T"] = spacing(steps[3], time)
    space = int(header["sform_code"] or header["qform_code"])
    if not 1 <= space <= 5:
        return spaced(axes, spacings)
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # as the standard reads the handedness
    affine = header.get_best_affine()[:3, [*map(_ORDER.index, _first_three(axes)), 3]] * scale
    return spaced(axes, spacings, affine=affine.tolist(), space=space)


def check(shape: Sequence[int], axes: str | None) -> str:
    axes = axes or plain_axes(len(shape))
    if "A" in axes:
        raise InputError("NIfTI has no axis for angles; use HDF5 or TIFF")
    return axes


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    axes = check(array.shape, axes)
    if metadata.affine and set(axes[:3]) - set("XYZ"):  # slices that were reconstructed as separate items
        axes = _ORDER[: array.ndim]
    stored = _spread(axes)
    array = _arrange(widened(array), axes, stored)
    kind = nibabel.Nifti2Image if max(array.shape) > _NIFTI1_SIDE else nibabel.Nifti1Image
    image: Any = kind(array, None, dtype=array.dtype)
    if metadata.affine:
        columns = [*map(_first_three(axes).index, "XYZ"), 3]
        affine = np.vstack([np.array(metadata.affine)[:, columns], [0, 0, 0, 1]])
        image.set_sform(affine, metadata.space)
        if np.linalg.det(affine):
            image.set_qform(affine, metadata.space)
    spacings = metadata.by_letter(axes)
    for letter, each in spacings.items():
        image.header["pixdim"][1 + _ORDER.index(letter)] = each.step if letter == "T" else each.step / 1e3
    image.header.set_xyzt_units("mm" if spacings or metadata.affine else None, "sec" if "T" in spacings else None)
    image.header["descrip"] = _NOTE + axes
    stream.write(image.to_bytes())


def _spread(axes: str) -> str:
    """NIfTI's axes, up to the last that is used."""
    return _ORDER[: 1 + max(map(_ORDER.index, axes))]


def _first_three(axes: str) -> str:
    """The spatial axes in the array's order, then those that it lacks."""
    return "".join(dict.fromkeys(letter for letter in axes + "XYZ" if letter in "XYZ"))


def _arrange(array: Array, axes: str, wanted: str) -> Array:
    """Reorder the axes, adding and dropping those of length one."""
    order = [axes.index(letter) for letter in dict.fromkeys(wanted + axes) if letter in axes]
    return array.transpose(order).reshape([array.shape[axes.index(each)] if each in axes else 1 for each in wanted])

"""A large result on disk is mapped, so that a look at one slice of a volume reads only that slice."""

import mmap
import struct
from contextlib import suppress
from math import prod
from typing import BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from nullsight_core.problem import Result
from nullsight_core.schemas import Array
from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.store import Store
from nullsight_core.store.blobs import result_name

SMALLEST_MAPPED = 2**24  # bytes; a map holds a file open, and less than this is read in no time
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member, ending with the lengths of the two fields that follow it


def open_result(store: Store, job: JobInfo) -> Result:
    report = store.jobs.report(job)
    # If the file is missing, the store says so in its own words.
    with suppress(FileNotFoundError), store.blobs.storage.reading(result_name(job.id, job.attempt)) as source:
        if arrays := mapped_arrays(source):
            return Result(report=report, **arrays)
    return store.jobs.result(job)


def mapped_arrays(source: BinaryIO) -> dict[str, Array] | None:
    """The arrays of an .npz, which outlive `source`. None if it is small, compressed, or not a file of this system."""
    try:
        content = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    with ZipFile(source) as archive:
        members = archive.infolist()
    if len(content) < SMALLEST_MAPPED or any(member.compress_type != ZIP_STORED for member in members):
        return None
    return {member.filename.removesuffix(".npy"): _array(content, member) for member in members}


def _array(content: mmap.mmap, member: ZipInfo) -> Array:
    fields = sum(_LOCAL_HEADER.unpack_from(content, member.header_offset))
    content.seek(member.header_offset + _LOCAL_HEADER.size + fields)
    np.lib.format.read_magic(content)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(content)
    return np.frombuffer(content, dtype, prod(shape), content.tell()).reshape(shape, order="F" if is_fortran else "C")

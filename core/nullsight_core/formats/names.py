"""The formats, by their content and by their file names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from nullsight_core.schemas import InputError


class Reader(NamedTuple):
    """Its module has `read(stream, key)`."""

    title: str
    module: str
    signature: bytes
    """A pattern for the file's first bytes."""
    container: bool = False
    gzip: bool = False


class Writer(NamedTuple):
    """Its module has `write(stream, array, axes, metadata)`, and may have `check(shape, axes)`."""

    module: str
    media_type: str
    extensions: tuple[str, ...]


# The first that matches. A DICOM file may begin like a TIFF, and MATLAB's v7.3 is HDF5.
READERS = (
    Reader("NumPy", "npy", rb"\x93NUMPY"),
    Reader("zip", "npz", rb"PK\x03\x04|PK\x05\x06", container=True),
    Reader("DICOM", "dicom", rb".{128}DICM"),
    Reader("TIFF", "tiff", rb"II[*+]\x00|MM\x00[*+]", container=True),
    Reader("PNG", "png", rb"\x89PNG\r\n\x1a\n"),
    Reader("JPEG", "jpeg", rb"\xff\xd8\xff"),
    Reader("MATLAB", "matlab", rb".{124}(\x00[\x01\x02]IM|[\x01\x02]\x00MI)", container=True),
    Reader("HDF5", "hdf5", rb"(.{512})?\x89HDF\r\n\x1a\n", container=True),
    Reader("FITS", "fits", rb"SIMPLE  =", container=True, gzip=True),
    Reader("CZI", "czi", rb"ZISRAWFILE", container=True),
    Reader("ND2", "nd2", rb"\xda\xce\xbe\n"),
    Reader("NIfTI", "nifti", rb".{344}n\+1\x00|.{4}n\+2\x00", gzip=True),
    Reader("MRC", "mrc", rb".{208}MAP[ \x00].*\x00", gzip=True),
    Reader("CSV", "csv", rb"(?=[^\x00]*\Z)\D*[\d\n]", container=True),  # any text with a digit or a line in it
)

# A format's name is also an extension of it.
WRITERS = {
    "npy": Writer("npy", "application/x-npy", (".npy",)),
    "npz": Writer("npz", "application/zip", (".npz",)),
    "ome.tiff": Writer("ome", "image/tiff", (".ome.tif", ".ome.tiff")),
    "tiff": Writer("tiff", "image/tiff", (".tif", ".tiff")),
    "png": Writer("png", "image/png", (".png",)),
    "h5": Writer("hdf5", "application/x-hdf5", (".h5", ".hdf5", ".hdf", ".nxs")),
    "mat": Writer("matlab", "application/x-matlab-data", (".mat",)),
    "fits": Writer("fits", "application/fits", (".fits", ".fit", ".fts")),
    "mrc": Writer("mrc", "application/x-mrc", (".mrc", ".mrcs", ".map")),
    "nii": Writer("nifti", "application/x-nifti", (".nii",)),
    "nii.gz": Writer("nifti", "application/gzip", (".nii.gz",)),
}
FORMATS: dict[str, str] = {name: writer.media_type for name, writer in WRITERS.items()}
"""The media type of each format that can be written."""

EXTENSIONS = {extension: name for name, writer in WRITERS.items() for extension in writer.extensions}
"""The format that each extension asks for."""

_KEYED = (*EXTENSIONS, ".nx5", ".he5", ".emd", ".ims", ".gz", ".fz", ".czi", ".csv", ".tsv", ".txt")
_KEY = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, _KEYED))})):(.+)", re.IGNORECASE)


def split_key(name: str) -> tuple[str, str | None]:
    """Part "file.h5:/group/name" into the file and the key of one of its arrays."""
    match = _KEY.fullmatch(name)
    return (match[1], match[2]) if match else (name, None)


def extension_of(name: str) -> str | None:
    """The ending by which a name asks for a format that can be written, such as ".nii.gz"."""
    return next((extension for extension in EXTENSIONS if name.lower().endswith(extension)), None)


def format_of(filename: str | os.PathLike[str]) -> str:
    """The format that an output's extension asks for."""
    name = Path(split_key(os.fspath(filename))[0]).name
    if extension := extension_of(name):
        return EXTENSIONS[extension]
    raise InputError(f"{name}: unknown file type for a result; end the name with one of {', '.join(EXTENSIONS)}")

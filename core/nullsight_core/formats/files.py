"""Reading and writing an array in any format. A format's library is imported when it is first used."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from nullsight_core.formats.base import Loaded
from nullsight_core.schemas import Array, InputError


@dataclass(frozen=True)
class _Format:
    """The module of the same name has `read(stream, key)` and `write(stream, array, axes)`."""

    media_type: str
    extensions: tuple[str, ...]
    signatures: tuple[bytes, ...]


_FORMATS = {
    "npy": _Format("application/x-npy", (".npy",), (b"\x93NUMPY",)),
    "npz": _Format("application/zip", (".npz",), (b"PK\3\4", b"PK\5\6")),
    "tiff": _Format("image/tiff", (".tif", ".tiff"), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    "png": _Format("image/png", (".png",), (b"\x89PNG\r\n\x1a\n",)),
}
FORMATS: dict[str, str] = {name: format.media_type for name, format in _FORMATS.items()}
_EXTENSIONS = {extension: name for name, format in _FORMATS.items() for extension in format.extensions}


def split_key(name: str) -> tuple[str, str | None]:
    """Part "file.npz:key" into the file and the key of one of its arrays."""
    match = re.fullmatch(r"(.*\.npz):(.+)", name, re.IGNORECASE)
    return (match[1], match[2]) if match else (name, None)


def format_of(filename: str | os.PathLike[str]) -> str:
    """The format that a file name's extension asks for."""
    path = Path(split_key(os.fspath(filename))[0])
    if path.suffix.lower() not in _EXTENSIONS:
        raise InputError(f"{path.name}: unknown file type; end the name with one of {', '.join(_EXTENSIONS)}")
    return _EXTENSIONS[path.suffix.lower()]


def read(source: Path | BinaryIO, name: str | None = None) -> Loaded:
    """Read a file or seekable stream by its content. `name` labels errors, and may end in ":key"."""
    if isinstance(source, Path):
        name = name or str(source)
        source = Path(split_key(str(source))[0])
    label, key = split_key(name or "file")
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
            loaded = _decode(stream, key)
    except InputError as error:
        raise InputError(" ".join(f"{label}: {error}".split())) from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror or error}") from None
    return Loaded(np.ascontiguousarray(loaded.array, loaded.array.dtype.newbyteorder("=")), loaded.axes)


def _decode(stream: BinaryIO, key: str | None) -> Loaded:
    stream.seek(0)
    start = stream.read(8)
    stream.seek(0)
    format = next((name for name, format in _FORMATS.items() if start.startswith(format.signatures)), None)
    if format is None:
        raise InputError("is not a NumPy, TIFF or PNG file" if start else "is empty")
    module = _module(format)
    try:
        return module.read(stream, key)
    except InputError:
        raise
    except Exception as error:  # decoders meet damage with errors of every type
        raise InputError(f"is a damaged or truncated {format.upper()} file ({error!s:.160})") from None


def check_writable(shape: Sequence[int], axes: str | None, format: str) -> None:
    """Refuse a format that cannot hold such an array, before any work goes into making it."""
    module = _module(format)
    if hasattr(module, "check"):
        module.check(shape, axes)


def write(target: Path | BinaryIO, array: Array, axes: str | None, format: str) -> None:
    """Write to a file or a seekable stream."""
    module = _module(format)
    with replacing(target) if isinstance(target, Path) else nullcontext(target) as stream:
        module.write(stream, array, axes)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole, so that a failure loses nothing."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _module(format: str) -> ModuleType:
    if format not in _FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(_FORMATS)}")
    return import_module(f"nullsight_core.formats.{format}")

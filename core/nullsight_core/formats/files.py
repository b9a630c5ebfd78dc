"""Reading and writing an array in any format. A format's library is imported when it is first used."""

import gzip
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO, cast

import numpy as np

from nullsight_core.formats import cfl
from nullsight_core.formats.base import Loaded
from nullsight_core.formats.names import READERS, WRITERS, Reader, split_key
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_START = 1024  # bytes that tell the formats apart
_PADDING = 2**20  # bytes that may follow the array in a gzip file, and still let its checksum be reached


def read(source: Path | BinaryIO, name: str | None = None) -> Loaded:
    """Read a file or seekable stream by its content. `name` labels errors, and may end in ":key"."""
    if isinstance(source, Path):
        name = name or str(source)
        source = Path(split_key(str(source))[0])
    label, key = split_key(name or "file")
    try:
        with _open(source) if isinstance(source, Path) else nullcontext(source) as stream:
            loaded = _decode(stream, label, key)
    except InputError as error:
        raise InputError(" ".join(f"{label}: {error}".split())) from None
    except OSError as error:
        raise InputError(f"{label}: {error.strerror or error}") from None
    array = np.require(loaded.array, loaded.array.dtype.newbyteorder("="), ["C", "W", "E"])
    # Letters that a file spells out itself may be anything.
    axes = loaded.axes or ""
    valid = len(axes) == len(set(axes) & set("ZYXCTNA")) == array.ndim
    return Loaded(array, axes if valid else None, loaded.metadata)


def _open(path: Path) -> BinaryIO:
    return cfl.bundle(path) if path.suffix in cfl.PAIR else path.open("rb")


def _decode(stream: BinaryIO, label: str, key: str | None) -> Loaded:
    kind = "gzip"
    try:
        zipped = _start(stream).startswith(b"\x1f\x8b")
        if zipped:
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream, mode="rb"))
        reader = _recognise(_start(stream), label)
        kind = reader.title
        if zipped and not reader.gzip:
            raise InputError(f"is a {kind} file inside gzip; unpack it first")
        if key and not reader.container:
            raise InputError(f"is a {kind} file, which holds one array; leave out ':{key}'")
        loaded: Loaded = _module(reader.module).read(stream, key)
        if zipped:
            stream.read(_PADDING)
        return loaded
    except (InputError, ImportError):
        raise
    except Exception as error:  # decoders meet damage with errors of every type
        raise InputError(f"is a damaged or truncated {kind} file ({error!s:.160})") from None


def _start(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(_START)
    stream.seek(0)
    return start


def _recognise(start: bytes, label: str) -> Reader:
    if not start:
        raise InputError("is empty")
    if label.endswith(cfl.PAIR) and not start.startswith(b"PK"):
        raise InputError("is half of a BART array; send its .cfl and .hdr files together in one zip archive")
    for reader in READERS:
        if re.match(reader.signature, start, re.DOTALL):
            return reader
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError("is UTF-16 text; save it as CSV in UTF-8")
    others = (reader.title for reader in READERS if reader.module not in ("npy", "npz", "tiff", "png"))
    raise InputError(f"is not a NumPy, TIFF or PNG file, nor any of {', '.join(others)}")


def check_writable(shape: Sequence[int], axes: str | None, format: str) -> None:
    """Refuse a format that cannot hold such an array, before any work goes into making it."""
    module = _writer(format)
    if hasattr(module, "check"):
        module.check(shape, axes)


def write(
    target: Path | BinaryIO, array: Array, axes: str | None, format: str, metadata: Metadata | None = None
) -> None:
    """Write to a file or a seekable stream, with as much of the array's metadata as the format holds."""
    check_writable(array.shape, axes, format)
    with replacing(target) if isinstance(target, Path) else nullcontext(target) as stream:
        # No name and no time in the gzip header, so that the same result gives the same bytes.
        packed = gzip.GzipFile("", "wb", 1, stream, mtime=0) if format.endswith(".gz") else nullcontext(stream)
        with packed as output:
            _writer(format).write(output, array, axes, metadata or Metadata())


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


def _writer(format: str) -> ModuleType:
    if format not in WRITERS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(WRITERS)}")
    return _module(WRITERS[format].module)


def _module(name: str) -> ModuleType:
    return import_module(f"nullsight_core.formats.{name}")

"""Arrays and files on their way to the server. A file goes as it is, for the server to decode."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TypeAlias, cast
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import ArrayLike

from nullsight_core.schemas import Array, InputError, OperatorSpec, parse_operator
from nullsight_core.schemas.arrays import as_array
from nullsight_core.schemas.jobs import FILE_ID, FileInfo, OperatorInfo

Source: TypeAlias = ArrayLike | str | os.PathLike[str] | FileInfo
"""An array, a path that may end in ":key", or an uploaded file or its id."""
Operator: TypeAlias = OperatorSpec | Mapping[str, Any] | str | os.PathLike[str] | OperatorInfo
"""A spec, the path of its JSON file, or a stored operator or its name or id."""

_BART = (".hdr", ".cfl")


def load_operator(operator: Operator, folder: Path = Path()) -> OperatorSpec | str:
    """A stored operator's name or id, or else a spec whose paths lead from the current folder."""
    if isinstance(operator, OperatorInfo):
        return operator.id
    if isinstance(operator, str) and not operator.lower().endswith(".json"):
        return operator
    if isinstance(operator, str | os.PathLike):
        path = folder / operator
        with open_file("operator", path) as stream:
            spec, folder = parse_operator(stream.read()), path.parent
    else:
        spec = parse_operator(operator)

    def locate(_field: str, value: Array | str) -> Array | str:
        return str(folder / value) if isinstance(value, str) and not FILE_ID.fullmatch(value) else value

    return spec.map_arrays(locate)


def open_file(field: str, path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{field}: {path}: {error.strerror}") from None


class Uploads(ExitStack):
    """The files of one request, which stay open until the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.streams: dict[str, BinaryIO] = {}
        self._names: dict[Path, str] = {}

    def add(self, field: str, source: Source) -> str:
        """Attach `source` unless the server has it, and return what the request should call it."""
        if isinstance(source, FileInfo):
            return source.id
        if not isinstance(source, str | os.PathLike):
            return self._attach(f"{field}.npy", _encode(field, source))
        text = os.fspath(source)
        if isinstance(text, str) and FILE_ID.fullmatch(text):
            return text
        path, key = split_key(Path(os.fsdecode(text)))
        if path not in self._names:
            self._names[path] = self._attach(path.name, self._open(field, path))
        return self._names[path] + key

    def add_operator(self, operator: Operator) -> str:
        """Attach the operator's arrays, and return its JSON, or the name of a stored one."""
        spec = load_operator(operator)
        return spec if isinstance(spec, str) else spec.map_arrays(self.add).model_dump_json()

    def open_alone(self, field: str, source: Source) -> tuple[str, BinaryIO]:
        """The name and content of a request's only file. Of an archive, only the array that is named is sent."""
        name = self.add(field, source)
        if not self.streams:
            raise InputError(f"{name} is already on the server")
        (stream,) = self.streams.values()
        file, _, key = name.partition(":")
        if key:
            with suppress(BadZipFile, KeyError):  # the server says what is wrong
                return f"{file}[{key}]", cast(BinaryIO, self.enter_context(ZipFile(stream).open(f"{key}.npy")))
            stream.seek(0)
        return name, stream

    def form(self, fields: Mapping[str, str]) -> list[tuple[str, tuple[str | None, BinaryIO | str]]]:
        """httpx's `files`. The text goes there too, which makes it multipart even when no file does."""
        texts = [(name, (None, value)) for name, value in fields.items()]
        return [*texts, *(("file", (name, stream)) for name, stream in self.streams.items())]

    def _open(self, field: str, path: Path) -> BinaryIO:
        """The two files of a BART array go as one archive."""
        pair = [path.with_suffix(suffix) for suffix in _BART] if path.suffix in _BART else []
        if not (pair and all(part.is_file() for part in pair)):
            return self.enter_context(open_file(field, path))
        stream = self.enter_context(TemporaryFile())  # noqa: SIM115, it is closed with the rest
        with ZipFile(stream, "w", strict_timestamps=False) as archive:
            for part in pair:
                archive.write(part, part.name)
        stream.seek(0)
        return stream

    def _attach(self, name: str, stream: BinaryIO) -> str:
        name = re.sub(r"[^\w.+ -]", "_", name)  # other characters may not survive a header
        while name in self.streams:
            name = f"_{name}"
        self.streams[name] = stream
        return name


def split_key(path: Path) -> tuple[Path, str]:
    """Part "file.npz:key" into the file and ":key". A drive's colon follows no extension."""
    match = re.fullmatch(r"(.*\.\w+)(:.+)", str(path))
    return (Path(match[1]), match[2].replace("\\", "/")) if match and not path.exists() else (path, "")


def _encode(field: str, value: ArrayLike) -> BinaryIO:
    try:
        array = as_array(value)
    except ValueError as error:
        raise InputError(f"{field}: {error}") from None
    if array.dtype.kind not in "biufc":
        raise InputError(f"{field}: expected an array of numbers or a path, not {type(value).__name__}")
    stream = BytesIO()
    np.save(stream, array, allow_pickle=False)
    stream.seek(0)
    return stream

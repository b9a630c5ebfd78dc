"""The stored arrays and models. A name is written once, and the database learns of it only when it is whole.

A running job also has scratch files, of which the database knows nothing. Each attempt replaces only its own.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, Any, BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from nullsight_core.problem.result import Result
from nullsight_core.schemas import Array, Report
from nullsight_core.schemas.jobs import Part
from nullsight_core.settings import Settings
from nullsight_core.store.storage import StorageError, open_storage

KEPT = ("files", "results", "models")
"""The folders whose names the database holds."""
SCRATCH = "scratch"
OWNERS = "owners"
CHUNK = 2**22  # bytes that are read or written at once


class LostError(Exception):
    """The database names something that the storage lacks: it was deleted just now, or by other hands."""


def file_name(file_id: str) -> str:
    return f"files/{file_id}.npy"


def result_name(job_id: str, attempt: int) -> str:
    return f"results/{job_id}.{attempt}.npz"


def model_name(model_id: str) -> str:
    return f"models/{model_id}.safetensors"


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self.storage = open_storage(settings)

    def write_file(self, file_id: str, array: Array) -> None:
        with self.storage.writing(file_name(file_id)) as target:
            _save(target, array)

    def write_samples(
        self, file_id: str, shape: tuple[int, ...], dtype: np.dtype[Any], chunks: Iterable[bytes]
    ) -> None:
        """The same, for an array that comes in pieces, in C order."""
        with self.storage.writing(file_name(file_id)) as target:
            _save_samples(target, shape, dtype, chunks)

    def read_file(self, file_id: str) -> Array:
        with self._reading(file_name(file_id)) as source:
            return np.load(source, allow_pickle=False)

    def remove_file(self, file_id: str) -> None:
        self._discard(file_name(file_id))

    def write_result(self, job_id: str, attempt: int, result: Result) -> int:
        """Return its bytes. Each attempt has its own name, so a worker that has lost the job overwrites nothing."""
        arrays = {name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)}
        with self.storage.writing(result_name(job_id, attempt)) as target:
            with ZipFile(target, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        _save(member, array)
            return target.tell()

    def read_result(self, job_id: str, attempt: int, report: Report) -> Result:
        with self._reading(result_name(job_id, attempt)) as source:
            return Result(report=report, **np.load(source, allow_pickle=False))

    def read_part(self, job_id: str, attempt: int, part: Part) -> Array:
        """One image of a result, without reading the others."""
        with self._reading(result_name(job_id, attempt)) as source, np.load(source, allow_pickle=False) as arrays:
            image = arrays["range_part" if part == "range" else "image"]
            return np.subtract(image, arrays["range_part"], out=image) if part == "kernel" else image

    def remove_result(self, job_id: str, attempt: int) -> None:
        self._discard(result_name(job_id, attempt))

    def write_model(self, model_id: str, data: bytes) -> None:
        self.storage.write(model_name(model_id), data)

    def read_model(self, model_id: str) -> bytes:
        with self._reading(model_name(model_id)) as source:
            return source.read()

    def remove_model(self, model_id: str) -> None:
        self._discard(model_name(model_id))

    def write_checkpoint(self, job_id: str, attempt: int, data: bytes) -> None:
        with suppress(FileNotFoundError):  # the job was cancelled meanwhile, and its scratch removed
            self.storage.write(_checkpoint(job_id, attempt), data)

    def read_checkpoint(self, job_id: str, attempt: int) -> bytes | None:
        """The last checkpoint of the latest attempt before this one that wrote any."""
        for earlier in range(attempt - 1, 0, -1):
            with suppress(FileNotFoundError):
                return self.storage.read(_checkpoint(job_id, earlier))
        return None

    def write_preview(self, job_id: str, attempt: int, picture: Array) -> None:
        """No job fails for the sake of its preview."""
        name = _preview(job_id, attempt)
        with suppress(FileNotFoundError, StorageError), self.storage.writing(name, durable=False) as target:
            _save(target, picture)

    def read_preview(self, job_id: str, attempt: int) -> Array | None:
        with suppress(FileNotFoundError):  # in one request, since it may be replaced between two
            return np.load(BytesIO(self.storage.read(_preview(job_id, attempt))), allow_pickle=False)
        return None

    def remove_scratch(self, job_id: str) -> None:
        # An executor may still be writing there, or its supervisor removing it. The supervisor is the last to try.
        with suppress(StorageError):
            self.storage.remove_folder(f"{SCRATCH}/{job_id}")

    def check(self) -> None:
        """Raise if the storage is out of reach. The API marks it as it starts."""
        if not self.storage.entries(OWNERS):
            raise StorageError("the storage is empty, or not there")

    def mark(self, instance: str) -> None:
        """Leave a sign that this storage is that database's."""
        self.storage.create()
        if not self.is_marked(instance):
            with suppress(FileNotFoundError):  # another API has just done it
                self.storage.write(f"{OWNERS}/{instance}", instance.encode())

    def is_marked(self, instance: str) -> bool:
        return self.storage.size(f"{OWNERS}/{instance}") is not None

    @contextmanager
    def _reading(self, name: str) -> Iterator[BinaryIO]:
        try:
            with self.storage.reading(name) as source:
                yield source
        except FileNotFoundError:
            raise LostError(f"{name} is no longer in the server's storage") from None

    def _discard(self, name: str) -> None:
        """The database has already forgotten it. If the storage is down, `nullsight prune` removes it later."""
        with suppress(StorageError):
            self.storage.remove(name)


def _save(target: IO[bytes], array: Array) -> None:
    """What `np.save` writes. That copies the array or, given a real file, loses the cause of a failure."""
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    _save_samples(
        target, array.shape, array.dtype, (data[start : start + CHUNK] for start in range(0, len(data), CHUNK))
    )


def _save_samples(
    target: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], chunks: Iterable[bytes | memoryview]
) -> None:
    npy_format.write_array_header_1_0(target, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    for chunk in chunks:
        target.write(chunk)


def _checkpoint(job_id: str, attempt: int) -> str:
    return f"{SCRATCH}/{job_id}/checkpoint.{attempt}.safetensors"


def _preview(job_id: str, attempt: int) -> str:
    return f"{SCRATCH}/{job_id}/preview.{attempt}.npy"

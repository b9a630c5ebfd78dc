"""The stored arrays. A name is written once, and the database learns of it only when it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import fsspec
import numpy as np

from nullsight_core.problem.result import Result
from nullsight_core.schemas import Array, Report
from nullsight_core.settings import Settings


class Blobs:
    def __init__(self, settings: Settings) -> None:
        self._storage = fsspec.filesystem("file", auto_mkdir=True)
        self._root = settings.folder("arrays")

    def write_file(self, file_id: str, array: Array) -> None:
        with self._creating(self._file(file_id)) as target:
            np.save(target, array, allow_pickle=False)

    def read_file(self, file_id: str) -> Array:
        with self._storage.open(self._file(file_id)) as source:
            return np.load(source, allow_pickle=False)

    def remove_file(self, file_id: str) -> None:
        self._remove(self._file(file_id))

    def write_result(self, job_id: str, attempt: int, result: Result) -> None:
        """Each attempt has its own name, so a worker that has lost the job overwrites nothing."""
        arrays = {name: value for name, value in vars(result).items() if isinstance(value, np.ndarray)}
        with self._creating(self._result(job_id, attempt)) as target:
            np.savez(target, **arrays)  # type: ignore[arg-type]

    def read_result(self, job_id: str, attempt: int, report: Report) -> Result:
        with self._storage.open(self._result(job_id, attempt)) as source:
            return Result(report=report, **np.load(source, allow_pickle=False))

    def remove_result(self, job_id: str, attempt: int) -> None:
        self._remove(self._result(job_id, attempt))

    def check(self) -> None:
        """Raise if the storage is out of reach."""
        self._storage.info(str(self._root))

    def _file(self, file_id: str) -> str:
        return f"{self._root}/files/{file_id}.npy"

    def _result(self, job_id: str, attempt: int) -> str:
        return f"{self._root}/results/{job_id}.{attempt}.npz"

    @contextmanager
    def _creating(self, path: str) -> Iterator[BinaryIO]:
        try:
            with self._storage.open(path, "wb") as target:
                yield target
                target.flush()
                os.fsync(target.fileno())
        except BaseException:
            self._remove(path)
            raise

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._storage.rm_file(path)

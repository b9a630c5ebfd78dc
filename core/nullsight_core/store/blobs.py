"""The stored arrays and models. A name is written once, and the database learns of it only when it is whole.

A running job also has scratch files, of which the database knows nothing. Each attempt replaces only its own.
"""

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

    def write_model(self, model_id: str, data: bytes) -> None:
        with self._creating(self._model(model_id)) as target:
            target.write(data)

    def read_model(self, model_id: str) -> bytes:
        return self._storage.cat_file(self._model(model_id))

    def remove_model(self, model_id: str) -> None:
        self._remove(self._model(model_id))

    def write_checkpoint(self, job_id: str, attempt: int, data: bytes) -> None:
        with self._replacing(self._scratch(job_id, f"checkpoint.{attempt}.safetensors"), durable=True) as target:
            target.write(data)

    def read_checkpoint(self, job_id: str, attempt: int) -> bytes | None:
        """The last checkpoint of the latest attempt before this one that wrote any."""
        for earlier in range(attempt - 1, 0, -1):
            with suppress(FileNotFoundError):
                return self._storage.cat_file(self._scratch(job_id, f"checkpoint.{earlier}.safetensors"))
        return None

    def write_preview(self, job_id: str, attempt: int, picture: Array) -> None:
        with self._replacing(self._scratch(job_id, f"preview.{attempt}.npy"), durable=False) as target:
            np.save(target, picture, allow_pickle=False)

    def read_preview(self, job_id: str, attempt: int) -> Array | None:
        with suppress(FileNotFoundError), self._storage.open(self._scratch(job_id, f"preview.{attempt}.npy")) as source:
            return np.load(source, allow_pickle=False)
        return None

    def remove_scratch(self, job_id: str) -> None:
        # An executor may still be writing there, or its supervisor removing it. The supervisor is the last to try.
        with suppress(OSError):
            self._storage.rm(self._scratch(job_id), recursive=True)

    def check(self) -> None:
        """Raise if the storage is out of reach."""
        self._storage.info(str(self._root))

    def _file(self, file_id: str) -> str:
        return f"{self._root}/files/{file_id}.npy"

    def _result(self, job_id: str, attempt: int) -> str:
        return f"{self._root}/results/{job_id}.{attempt}.npz"

    def _model(self, model_id: str) -> str:
        return f"{self._root}/models/{model_id}.safetensors"

    def _scratch(self, job_id: str, name: str = "") -> str:
        return f"{self._root}/scratch/{job_id}/{name}"

    @contextmanager
    def _replacing(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        with suppress(FileNotFoundError):  # the job was cancelled meanwhile, and its scratch removed
            with self._creating(f"{path}.partial", durable) as target:
                yield target
            self._storage.mv(f"{path}.partial", path)

    @contextmanager
    def _creating(self, path: str, durable: bool = True) -> Iterator[BinaryIO]:
        try:
            with self._storage.open(path, "wb") as target:
                yield target
                if durable:
                    target.flush()
                    os.fsync(target.fileno())
        except BaseException:
            self._remove(path)
            raise

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._storage.rm_file(path)

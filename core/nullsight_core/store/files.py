"""Uploaded arrays. What keeps them for jobs and operators is in `holds`."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, BinaryIO, Self

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select
from sqlalchemy.exc import IntegrityError

from nullsight_core.formats import Loaded
from nullsight_core.problem import digest
from nullsight_core.schemas import Array
from nullsight_core.schemas.jobs import FileInfo, Page
from nullsight_core.schemas.metadata import Metadata
from nullsight_core.store.blobs import CHUNK, Blobs
from nullsight_core.store.database import Database
from nullsight_core.store.projects import charge
from nullsight_core.store.records import ConflictError, NotFoundError, Records, hash_json, new_id
from nullsight_core.store.tables import files, holds

_BATCH = 10_000  # ids in one statement; SQLite takes at most 32,766 parameters


def batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def placement(metadata: Metadata | None) -> dict[str, Any]:
    """As a row holds it."""
    return metadata.model_dump(mode="json", exclude_defaults=True) if metadata else {}


def _record(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], **facts: Any) -> FileInfo:
    size = math.prod(shape) * dtype.itemsize
    new = {"id": new_id("file"), "axes": None, "created_at": datetime.now(UTC)}
    return FileInfo(name=name, shape=shape, dtype=dtype.name, size=size, **new | facts)


@dataclass(frozen=True)
class Input:
    """An array in memory with its record, whether it is stored yet or not."""

    info: FileInfo
    array: Array
    stored: bool

    @classmethod
    def new(cls, name: str, array: Array, axes: str | None = None, metadata: Metadata | None = None) -> Self:
        info = _record(name, array.shape, array.dtype, axes=axes, digest=digest(array), metadata=placement(metadata))
        return cls(info, array, stored=False)

    def loaded(self) -> Loaded:
        return Loaded(self.array, self.info.axes, Metadata.model_validate(self.info.metadata))


class Files:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._records = Records(database, files, FileInfo)

    def add(self, project: str, item: Input, idempotency_key: str | None = None) -> FileInfo:
        info = _keyed(item.info, project, idempotency_key)
        if known := self._repeated(project, info):
            return known
        self._blobs.write_file(info.id, item.array)
        return self._register(project, info)

    def add_samples(
        self,
        project: str,
        name: str,
        samples: BinaryIO,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        idempotency_key: str | None = None,
    ) -> FileInfo:
        """Store an array that lies next in a stream, in C order and little-endian, without ever holding it whole."""
        start, size = samples.tell(), math.prod(shape) * dtype.itemsize

        def chunks() -> Iterator[bytes]:
            samples.seek(start)
            return (samples.read(min(CHUNK, size - done)) for done in range(0, size, CHUNK))

        hasher = hashlib.sha256(f"{dtype.str}{shape}".encode())  # as `digest` has it
        for chunk in chunks():
            hasher.update(chunk)
        info = _keyed(_record(name, shape, dtype, digest=hasher.hexdigest()), project, idempotency_key)
        if known := self._repeated(project, info):
            return known
        self._blobs.write_samples(info.id, shape, dtype, chunks())
        return self._register(project, info)

    def get(self, project: str, file_id: str) -> FileInfo:
        return self._records.newest(self._records.select(project).filter_by(id=file_id), file_id)

    def get_all(self, project: str, ids: Sequence[str]) -> dict[str, FileInfo]:
        queries = (self._records.select(project).where(files.c.id.in_(batch)) for batch in batches(ids))
        found = {row.id: self._records.of(row) for query in queries for row in self._database.rows(query)}
        if missing := [file_id for file_id in ids if file_id not in found]:
            raise self._records.missing(missing[0])
        return found

    def total_size(self, project: str, ids: Sequence[str]) -> int:
        """Of those that the project has."""
        query = select(func.sum(files.c.size)).filter_by(project=project)
        return sum(int(self._database.scalar(query.where(files.c.id.in_(batch))) or 0) for batch in batches(ids))

    def load(self, project: str, file_id: str) -> Input:
        info = self.get(project, file_id)
        return Input(info, self._blobs.read_file(info.id), stored=True)

    def page(self, project: str, limit: int, cursor: int | None) -> Page[FileInfo]:
        return self._records.page(self._records.select(project).where(~files.c.attached), limit, cursor)

    def delete(self, project: str, file_id: str) -> None:
        info = self.get(project, file_id)
        with self._database.begin() as connection:
            if holder := connection.scalar(select(holds.c.holder).where(holds.c.file == info.id).limit(1)):
                raise ConflictError(f"the file is in use by {holder}; delete that first")
            if connection.execute(delete(files).where(files.c.id == info.id)).rowcount:
                charge(connection, project, -info.size)
        self._blobs.remove_file(info.id)

    def _repeated(self, project: str, info: FileInfo) -> FileInfo | None:
        with suppress(NotFoundError):
            return self.get(project, info.id)
        return None

    def _register(self, project: str, info: FileInfo) -> FileInfo:
        with suppress(IntegrityError), self._database.begin() as connection:  # a retry has overtaken its original
            insert_file(connection, project, info, attached=False)
            charge(connection, project, info.size)
        return info


def _keyed(info: FileInfo, project: str, idempotency_key: str | None) -> FileInfo:
    """The same upload with the same key gets the same id."""
    if idempotency_key is None:
        return info
    identity = hash_json([project, idempotency_key, info.digest, info.axes, info.metadata])
    return info.model_copy(update={"id": f"file_{identity[:32]}"})


def insert_file(connection: Connection, project: str, info: FileInfo, attached: bool) -> None:
    row = info.model_dump() | {"created_at": info.created_at.timestamp()}
    connection.execute(insert(files), row | {"project": project, "attached": attached})

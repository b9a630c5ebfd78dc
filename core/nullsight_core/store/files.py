"""Uploaded arrays, and the jobs and operators that hold them."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.lib import format as npy_format
from sqlalchemy import Connection, Engine, delete, exists, func, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.sql.dml import ReturningDelete

from nullsight_core.formats import Loaded
from nullsight_core.problem import digest
from nullsight_core.schemas import Array
from nullsight_core.schemas.jobs import FileInfo, Page
from nullsight_core.schemas.metadata import Metadata
from nullsight_core.store.blobs import Blobs, file_name
from nullsight_core.store.database import (
    ConflictError,
    NotFoundError,
    hash_json,
    new_id,
    read_one,
    read_page,
    select_records,
    to_record,
)
from nullsight_core.store.projects import charge
from nullsight_core.store.tables import files, holds

_BATCH = 10_000  # ids in one statement; SQLite takes at most 32,766 parameters
_CHUNK = 2**22


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def _delete_unheld(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    """Return the size of each file that went."""
    unheld = delete(files).where(files.c.attached, ~exists().where(holds.c.file == files.c.id))
    statements = (unheld.where(files.c.id.in_(batch)).returning(files.c.id, files.c.size) for batch in _batches(ids))
    return {row.id: row.size for statement in statements for row in connection.execute(statement)}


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
        placement = metadata.model_dump(mode="json", exclude_defaults=True) if metadata else {}
        info = _record(name, array.shape, array.dtype, axes=axes, digest=digest(array), metadata=placement)
        return cls(info, array, stored=False)

    def loaded(self) -> Loaded:
        return Loaded(self.array, self.info.axes, Metadata.model_validate(self.info.metadata))


class Files:
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        self._engine = engine
        self._blobs = blobs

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
            return (samples.read(min(_CHUNK, size - done)) for done in range(0, size, _CHUNK))

        hasher = hashlib.sha256(f"{dtype.str}{shape}".encode())  # as `digest` has it
        for chunk in chunks():
            hasher.update(chunk)
        info = _keyed(_record(name, shape, dtype, digest=hasher.hexdigest()), project, idempotency_key)
        if known := self._repeated(project, info):
            return known
        with self._blobs.storage.writing(file_name(info.id)) as target:
            npy_format.write_array_header_1_0(target, {"descr": dtype.str, "fortran_order": False, "shape": shape})
            for chunk in chunks():
                target.write(chunk)
        return self._register(project, info)

    def get(self, project: str, file_id: str) -> FileInfo:
        query = select_records(files, FileInfo, project).where(files.c.id == file_id)
        return read_one(self._engine, query, FileInfo, f"there is no file {file_id!r}")

    def get_all(self, project: str, ids: Sequence[str]) -> dict[str, FileInfo]:
        query = select_records(files, FileInfo, project)
        with self._engine.connect() as connection:
            rows = (row for batch in _batches(ids) for row in connection.execute(query.where(files.c.id.in_(batch))))
            found = {row.id: to_record(FileInfo, row) for row in rows}
        if missing := [file_id for file_id in ids if file_id not in found]:
            raise NotFoundError(f"there is no file {missing[0]!r}")
        return found

    def total_size(self, project: str, ids: Sequence[str]) -> int:
        """Of those that the project has."""
        query = select(func.sum(files.c.size)).filter_by(project=project)
        with self._engine.connect() as connection:
            return sum(int(connection.scalar(query.where(files.c.id.in_(batch))) or 0) for batch in _batches(ids))

    def load(self, project: str, file_id: str) -> Input:
        info = self.get(project, file_id)
        return Input(info, self._blobs.read_file(info.id), stored=True)

    def page(self, project: str, limit: int, cursor: int | None) -> Page[FileInfo]:
        query = select_records(files, FileInfo, project).where(~files.c.attached)
        return read_page(self._engine, files, query, FileInfo, limit, cursor)

    def delete(self, project: str, file_id: str) -> None:
        info = self.get(project, file_id)
        with self._engine.begin() as connection:
            if holder := connection.scalar(select(holds.c.holder).where(holds.c.file == info.id).limit(1)):
                raise ConflictError(f"the file is in use by {holder}; delete that first")
            if connection.execute(delete(files).where(files.c.id == info.id)).rowcount:
                charge(connection, project, -info.size)
        self._blobs.remove_file(info.id)

    def attach(self, project: str, ids: Sequence[str]) -> None:
        """Have uploads go with their last holder. Those of a repeated request have none, and go now."""
        with self._engine.begin() as connection:
            statement = update(files).filter_by(project=project).values(attached=True).returning(files.c.id)
            own = [
                file_id
                for batch in _batches(ids)
                for file_id in connection.scalars(statement.where(files.c.id.in_(batch)))
            ]
            freed = _delete_unheld(connection, own)
            charge(connection, project, -sum(freed.values()))
        for file_id in freed:
            self._blobs.remove_file(file_id)

    @contextmanager
    def holding(
        self, project: str, holder: str, inputs: Iterable[Input], ids: Iterable[str] = ()
    ) -> Iterator[Connection]:
        """A transaction in which to create `holder`, which stores its new inputs and holds them all, and `ids` too."""
        inputs = list(inputs)
        new = [item for item in inputs if not item.stored]
        held = {*ids, *(item.info.id for item in inputs)}
        with self._undoing(new):  # before the transaction, which must not wait for a slow disk
            for item in new:
                self._blobs.write_file(item.info.id, item.array)
            connection = self._engine.connect()
        # The clean-up leaves out the commit: one that raises may still have happened.
        with connection, connection.begin(), self._undoing(new):
            for item in new:
                _insert(connection, project, item.info, attached=True)
            yield connection
            if rows := [{"project": project, "holder": holder, "file": file_id} for file_id in held]:
                connection.execute(insert(holds), rows)
            charge(connection, project, sum(item.info.size for item in new))

    def release(self, project: str, holder: str, deletion: ReturningDelete[Any]) -> None:
        """Delete `holder` by a statement that returns its own size, and the attached files that only it held."""
        release = delete(holds).where(holds.c.project == project, holds.c.holder == holder)
        with self._engine.begin() as connection:
            own = connection.scalar(deletion) or 0
            released = sorted(connection.scalars(release.returning(holds.c.file)))
            # Holders that go at the same moment take turns, or each would leave a shared file to the other.
            for batch in _batches(released):
                connection.execute(
                    select(files.c.id).where(files.c.id.in_(batch)).order_by(files.c.id).with_for_update()
                )
            freed = _delete_unheld(connection, released)
            charge(connection, project, -own - sum(freed.values()))
        for file_id in freed:
            self._blobs.remove_file(file_id)

    @contextmanager
    def _undoing(self, new: list[Input]) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for item in new:
                self._blobs.remove_file(item.info.id)
            raise

    def _repeated(self, project: str, info: FileInfo) -> FileInfo | None:
        with suppress(NotFoundError):
            return self.get(project, info.id)
        return None

    def _register(self, project: str, info: FileInfo) -> FileInfo:
        with suppress(IntegrityError), self._engine.begin() as connection:  # a retry has overtaken its original
            _insert(connection, project, info, attached=False)
            charge(connection, project, info.size)
        return info


def _keyed(info: FileInfo, project: str, idempotency_key: str | None) -> FileInfo:
    """The same upload with the same key gets the same id."""
    if idempotency_key is None:
        return info
    identity = hash_json([project, idempotency_key, info.digest, info.axes, info.metadata])
    return info.model_copy(update={"id": f"file_{identity[:32]}"})


def _insert(connection: Connection, project: str, info: FileInfo, attached: bool) -> None:
    row = info.model_dump() | {"created_at": info.created_at.timestamp()}
    connection.execute(insert(files), row | {"project": project, "attached": attached})

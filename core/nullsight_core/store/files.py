"""Uploaded arrays, and the jobs and operators that hold them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from sqlalchemy import Connection, Engine, delete, exists, insert, select, update

from nullsight_core.problem import digest
from nullsight_core.schemas import Array
from nullsight_core.schemas.jobs import FileInfo, Page
from nullsight_core.store.blobs import Blobs
from nullsight_core.store.database import (
    ConflictError,
    NotFoundError,
    new_id,
    read_one,
    read_page,
    select_records,
    to_record,
)
from nullsight_core.store.tables import files, holds

_BATCH = 10_000  # ids in one statement; SQLite takes at most 32,766 parameters


def _batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _BATCH] for start in range(0, len(ids), _BATCH))


def _delete_unheld(connection: Connection, ids: Sequence[str]) -> list[str]:
    unheld = delete(files).where(files.c.attached, ~exists().where(holds.c.file == files.c.id))
    statements = (unheld.where(files.c.id.in_(batch)).returning(files.c.id) for batch in _batches(ids))
    return [file_id for statement in statements for file_id in connection.scalars(statement)]


@dataclass(frozen=True)
class Input:
    """An array in memory with its record, whether it is stored yet or not."""

    info: FileInfo
    array: Array
    stored: bool

    @classmethod
    def new(cls, name: str, array: Array, axes: str | None = None) -> Self:
        info = FileInfo(
            id=new_id("file"),
            name=name,
            shape=array.shape,
            dtype=array.dtype.name,
            axes=axes,
            digest=digest(array),
            created_at=datetime.now(UTC),
        )
        return cls(info, array, stored=False)


class Files:
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        self._engine = engine
        self._blobs = blobs

    def add(self, project: str, item: Input) -> FileInfo:
        with self._adding(project, [item], attached=False):
            return item.info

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
            connection.execute(delete(files).where(files.c.id == info.id))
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
        for file_id in freed:
            self._blobs.remove_file(file_id)

    @contextmanager
    def holding(
        self, project: str, holder: str, inputs: Iterable[Input], ids: Iterable[str] = ()
    ) -> Iterator[Connection]:
        """A transaction in which to create `holder`, which stores its new inputs and holds them all, and `ids` too."""
        inputs = list(inputs)
        held = {*ids, *(item.info.id for item in inputs)}
        with self._adding(project, [item for item in inputs if not item.stored], attached=True) as connection:
            yield connection
            if rows := [{"project": project, "holder": holder, "file": file_id} for file_id in held]:
                connection.execute(insert(holds), rows)

    @contextmanager
    def releasing(self, project: str, holder: str) -> Iterator[Connection]:
        """A transaction in which to delete `holder`, along with the attached files that only it held."""
        release = delete(holds).where(holds.c.project == project, holds.c.holder == holder)
        with self._engine.begin() as connection:
            yield connection
            freed = _delete_unheld(connection, connection.scalars(release.returning(holds.c.file)).all())
        for file_id in freed:
            self._blobs.remove_file(file_id)

    @contextmanager
    def _adding(self, project: str, new: list[Input], attached: bool) -> Iterator[Connection]:
        # The clean-up leaves out the commit: one that raises may still have happened.
        with self._engine.begin() as connection:
            try:
                for item in new:
                    self._blobs.write_file(item.info.id, item.array)
                for item in new:
                    row = item.info.model_dump() | {"created_at": item.info.created_at.timestamp()}
                    connection.execute(insert(files), row | {"project": project, "attached": attached})
                yield connection
            except BaseException:
                for item in new:
                    self._blobs.remove_file(item.info.id)
                raise

"""Jobs and operators hold their files. A file that came inside a request goes with its last holder."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update
from sqlalchemy.sql.dml import ReturningDelete

from nullsight_core.store.blobs import Blobs
from nullsight_core.store.database import Database
from nullsight_core.store.files import Input, batches, insert_file
from nullsight_core.store.projects import charge
from nullsight_core.store.tables import files, holds


class Holds:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def attach(self, project: str, ids: Sequence[str]) -> None:
        """Have uploads go with their last holder. Those of a repeated request have none, and go now."""
        with self._database.begin() as connection:
            statement = update(files).filter_by(project=project).values(attached=True).returning(files.c.id)
            own = [
                file_id
                for batch in batches(ids)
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
            connection = self._database.engine.connect()
        # The clean-up leaves out the commit: one that raises may still have happened.
        with connection, connection.begin(), self._undoing(new):
            for item in new:
                insert_file(connection, project, item.info, attached=True)
            yield connection
            if rows := [{"project": project, "holder": holder, "file": file_id} for file_id in held]:
                connection.execute(insert(holds), rows)
            charge(connection, project, sum(item.info.size for item in new))

    def release(self, project: str, holder: str, deletion: ReturningDelete[Any]) -> None:
        """Delete `holder` by a statement that returns its own size, and the attached files that only it held."""
        release = delete(holds).where(holds.c.project == project, holds.c.holder == holder)
        with self._database.begin() as connection:
            own = connection.scalar(deletion) or 0
            released = sorted(connection.scalars(release.returning(holds.c.file)))
            # Holders that go at the same moment take turns, or each would leave a shared file to the other.
            for batch in batches(released):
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


def _delete_unheld(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    """Return the size of each file that went."""
    unheld = delete(files).where(files.c.attached, ~exists().where(holds.c.file == files.c.id))
    statements = (unheld.where(files.c.id.in_(batch)).returning(files.c.id, files.c.size) for batch in batches(ids))
    return {row.id: row.size for statement in statements for row in connection.execute(statement)}

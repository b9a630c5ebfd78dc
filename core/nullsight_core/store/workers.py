"""Which workers are alive. Jobs do not depend on this: it is for readiness and metrics."""

from sqlalchemy import delete, func, insert, select, update

from nullsight_core.schemas.jobs import KINDS
from nullsight_core.store.database import NOW, Database
from nullsight_core.store.tables import workers

REPORT_SECONDS = 5
_SILENCE = 3 * REPORT_SECONDS


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, name: str, kind: str) -> None:
        with self._database.begin() as connection:
            if not connection.execute(update(workers).filter_by(name=name).values(seen_at=NOW)).rowcount:
                connection.execute(delete(workers).where(workers.c.seen_at < NOW - _SILENCE))
                connection.execute(insert(workers).values(name=name, kind=kind, seen_at=NOW))

    def leave(self, name: str) -> None:
        with self._database.begin() as connection:
            connection.execute(delete(workers).filter_by(name=name))

    def count(self) -> dict[str, int]:
        """By the kind of job that they take."""
        query = select(workers.c.kind, func.count()).where(workers.c.seen_at >= NOW - _SILENCE).group_by(workers.c.kind)
        return dict.fromkeys(KINDS, 0) | {row.kind: row[1] for row in self._database.rows(query)}

"""What each project has on the server, and the limits on it."""

from typing import NamedTuple

from sqlalchemy import Connection, Label, bindparam, exists, func, select, update

from nullsight_core.settings import Settings
from nullsight_core.store.database import Database
from nullsight_core.store.tables import jobs, projects


class QueueFullError(Exception):
    """Waiting helps."""


class QuotaError(Exception):
    """Only deleting helps."""


class Usage(NamedTuple):
    name: str
    stored: int
    queued: int
    running: int


def charge(connection: Connection, project: str, size: int) -> None:
    """Count bytes for or against a project. Call it last, so that transactions take their locks in one order."""
    if size:
        connection.execute(update(projects).filter_by(name=project).values(stored=projects.c.stored + size))


def _count(status: str) -> Label[int]:
    return select(func.count()).select_from(jobs).filter_by(status=status, project=projects.c.name).label(status)


_USAGE = select(projects.c.name, projects.c.stored, _count("queued"), _count("running"))
_USAGE_OF_ONE = _USAGE.where(projects.c.name == bindparam("project"))


class Projects:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def usage(self) -> list[Usage]:
        return [Usage(*row) for row in self._database.rows(_USAGE.order_by(projects.c.name))]

    def check_room(self, project: str, size: int, is_job: bool = False, idempotency_key: str | None = None) -> None:
        """Refuse a request that brings `size` bytes, or a job, unless it repeats a job that was accepted."""
        most_stored, most_queued = self._settings.max_storage, self._settings.max_queued
        usage = Usage(*self._database.rows(_USAGE_OF_ONE, {"project": project})[0])
        is_full, is_busy = usage.stored + size > most_stored, is_job and usage.queued >= most_queued
        if not (is_full or is_busy):
            return
        repeats = exists().where(jobs.c.project == project, jobs.c.idempotency_key == idempotency_key)
        if is_job and idempotency_key and self._database.scalar(select(repeats)):
            return
        if is_full:
            raise QuotaError(
                f"the project stores {usage.stored:,} bytes, and its limit of {most_stored:,} leaves no room for "
                "this; delete jobs, files or models first"
            )
        raise QueueFullError(
            f"the project is at its limit of {most_queued:,} queued jobs; try again when some have run"
        )

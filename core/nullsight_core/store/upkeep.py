"""Freeing storage when the operator asks: old jobs and uploads, and what killed processes have left."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, exists, select

from nullsight_core.schemas import InputError
from nullsight_core.schemas.jobs import RECONSTRUCTION, UNFINISHED
from nullsight_core.store import ConflictError, NotFoundError, Store
from nullsight_core.store.blobs import KEPT, OWNERS, SCRATCH, file_name, model_name, result_name
from nullsight_core.store.storage import Entry
from nullsight_core.store.tables import files, holds, jobs, models

SETTLED_SECONDS = 24 * 3600  # no writer takes this long to tell the database of its file


class Pruned(NamedTuple):
    jobs: int
    files: int


def needed_names(connection: Connection) -> Iterator[str]:
    """Everything in the storage that the database names."""
    yield from map(file_name, connection.scalars(select(files.c.id)))
    yield from map(model_name, connection.scalars(select(models.c.id).where(~models.c.deleted)))
    results = select(jobs.c.id, jobs.c.attempt).filter_by(status="succeeded", kind=RECONSTRUCTION)
    yield from (result_name(*row) for row in connection.execute(results))


def delete_older(store: Store, moment: float, project: str | None = None, dry_run: bool = False) -> Pruned:
    """Delete the jobs that ended before `moment`, then the uploads from before it that nothing uses."""

    def find(table: Table, *conditions: ColumnElement[bool]) -> list[tuple[str, str]]:
        query = select(table.c.project, table.c.id).where(*conditions)
        query = query.filter_by(project=project) if project else query
        with store.engine.connect() as connection:
            return [(row.project, row.id) for row in connection.execute(query)]

    ended = find(jobs, jobs.c.finished_at < moment)
    for owner, job_id in [] if dry_run else ended:
        with suppress(NotFoundError):
            store.jobs.delete(owner, job_id)
    # In a dry run those jobs still hold their files.
    going = select("job " + jobs.c.id).where(jobs.c.finished_at < moment)
    in_use = exists().where(holds.c.file == files.c.id, holds.c.holder.not_in(going))
    unused = find(files, files.c.created_at < moment, ~files.c.attached, ~in_use)
    for owner, file_id in [] if dry_run else unused:
        with suppress(NotFoundError, ConflictError):  # taken up just now
            store.files.delete(owner, file_id)
    return Pruned(len(ended), len(unused))


def sweep(store: Store, dry_run: bool = False, settled: float = SETTLED_SECONDS) -> list[Entry]:
    """Remove, and return, what lies in the storage without the database knowing of it."""
    storage = store.blobs.storage
    # Against another database, everything there would look like a leftover.
    if [entry.name for entry in storage.entries(OWNERS)] != [f"{OWNERS}/{store.instance()}"]:
        raise InputError("this storage has not been used with this database alone, so nothing in it was removed")
    # The listing comes first: what is stored after it is not in it, and what was stored before has its row.
    before = time.time() - settled
    old = [entry for folder in (*KEPT, SCRATCH) for entry in storage.entries(folder) if entry.modified < before]
    with store.engine.connect() as connection:
        busy = set(connection.scalars(select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED))))
        needed = set(needed_names(connection))
    leftovers = [entry for entry in old if entry.name not in needed and _job_of(entry.name) not in busy]
    for entry in [] if dry_run else leftovers:
        storage.remove(entry.name)
    return leftovers


def _job_of(name: str) -> str:
    """For a result or a scratch file."""
    return name.split("/")[1].partition(".")[0]

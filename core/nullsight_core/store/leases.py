"""How workers take and end jobs.

A claim raises the job's `attempt`, and every later write demands that attempt and the status "running".
So a worker whose job was cancelled, deleted or given to another can change nothing, and learns so.
"""

import time
from functools import cache
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Select, Update, case, exists, select, update

from nullsight_core.schemas import Progress
from nullsight_core.schemas.jobs import KINDS, TRAINING, Failure
from nullsight_core.store.database import NOW, Database
from nullsight_core.store.models import NewModel, insert_model
from nullsight_core.store.projects import charge
from nullsight_core.store.tables import collections, jobs, projects

MAX_CRASHES = 3
# A reconstruction starts again, while a training goes on from its checkpoint.
_REQUEUED = {"status": "queued", "progress": case((jobs.c.kind == TRAINING, jobs.c.progress)), "lease_until": None}


class Claim(BaseModel):
    id: str
    attempt: int
    crashes: int
    request: dict[str, Any]
    collection: dict[str, Any] | None = None
    """A training's `StoredCollection`."""


class Leases:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds

    def claim(self, kind: str) -> Claim | None:
        """Take the oldest job of the project that was served longest ago."""
        while True:
            with self._database.begin() as connection:
                job_id = connection.scalar(_next(kind))
                if job_id is None:
                    return None
                if claim := self._take(connection, job_id, kind):
                    return claim

    def renew(self, claim: Claim, progress: Progress | None) -> bool:
        """Extend the lease and record any new progress. False means that the job is no longer this worker's."""
        shown = {"progress": progress.model_dump(mode="json")} if progress else {}
        return self._write(claim, lease_until=self._deadline(), **shown)

    def succeed(self, claim: Claim, report: dict[str, Any], size: int = 0) -> bool:
        """End a reconstruction whose result has `size` bytes."""
        done = Progress(stage="done", fraction=1, iteration=report["iterations"]).model_dump()
        values = {"status": "succeeded", "report": report, "size": size, "progress": done, "finished_at": time.time()}
        with self._database.begin() as connection:
            project = connection.scalar(_fenced(claim).values(values).returning(jobs.c.project))
            if project is not None:
                charge(connection, project, size)
            return project is not None

    def deliver(self, claim: Claim, model: NewModel) -> bool:
        """End a training and store its model: both, or neither."""
        done = Progress(stage="done", fraction=1, iteration=model.card.steps, curve=model.card.curve).model_dump()
        ending = _fenced(claim).values(status="succeeded", model=model.id, progress=done, finished_at=time.time())
        with self._database.begin() as connection:
            project = connection.scalar(ending.returning(jobs.c.project))
            if project is not None:
                insert_model(connection, project, claim.request["name"], model, claim.id)
            return project is not None

    def fail(self, claim: Claim, failure: Failure) -> None:
        self._write(claim, status="failed", error=failure.model_dump(), finished_at=time.time())

    def release(self, claim: Claim) -> None:
        """Hand the job back, without counting that against it."""
        self._write(claim, **_REQUEUED)

    def record_crash(self, claim: Claim, cause: str) -> None:
        if claim.crashes + 1 < MAX_CRASHES:
            self._write(claim, crashes=claim.crashes + 1, **_REQUEUED)
        else:
            message = f"the job's process died {MAX_CRASHES} times, last with {cause}; it may lack memory"
            self.fail(claim, Failure(code="crashed", message=message))

    def requeue_expired(self) -> list[str]:
        expired = (jobs.c.status == "running", jobs.c.lease_until < NOW)
        if not self._database.scalar(select(exists().where(*expired))):  # spares SQLite's one writer a turn a second
            return []
        with self._database.begin() as connection:
            return list(connection.scalars(update(jobs).where(*expired).values(_REQUEUED).returning(jobs.c.id)))

    def waiting_kinds(self) -> list[str]:
        query = select(*(exists().where(jobs.c.status == "queued", jobs.c.kind == kind) for kind in KINDS))
        return [kind for kind, waits in zip(KINDS, self._database.rows(query)[0], strict=True) if waits]

    def _deadline(self) -> ColumnElement[Any]:
        return NOW + self._seconds

    def _take(self, connection: Connection, job_id: str, kind: str) -> Claim | None:
        now = time.time()
        row = connection.execute(
            update(jobs)
            .filter_by(id=job_id, status="queued")
            .values(status="running", attempt=jobs.c.attempt + 1, lease_until=self._deadline(), started_at=now)
            .returning(jobs.c.project, jobs.c.attempt, jobs.c.crashes, jobs.c.request)
        ).first()
        if row is None:
            return None
        connection.execute(update(projects).filter_by(name=row.project).values(served_at=now))
        document = select(collections.c.document).filter_by(job=job_id)
        collection = connection.scalar(document) if kind == TRAINING else None
        return Claim(id=job_id, attempt=row.attempt, crashes=row.crashes, request=row.request, collection=collection)

    def _write(self, claim: Claim, **values: object) -> bool:
        with self._database.begin() as connection:
            return connection.execute(_fenced(claim).values(values)).rowcount == 1


@cache  # building a statement takes longer than running it
def _next(kind: str) -> Select[Any]:
    waiting = select(jobs.c.id).filter_by(status="queued", kind=kind, project=projects.c.name)
    oldest = waiting.order_by(jobs.c.number).limit(1).correlate(projects).scalar_subquery()
    query = select(oldest).select_from(projects).where(oldest.is_not(None))
    return query.order_by(projects.c.served_at).limit(1)


def _fenced(claim: Claim) -> Update:
    return update(jobs).filter_by(id=claim.id, attempt=claim.attempt, status="running")

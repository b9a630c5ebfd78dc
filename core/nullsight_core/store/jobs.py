"""Jobs as their owners see them. What workers do to them is in `leases`."""

import time
from collections.abc import Mapping

from sqlalchemy import Engine, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from nullsight_core.problem.result import Result
from nullsight_core.schemas import Report, parse_operator
from nullsight_core.schemas.jobs import JobInfo, Page, ReconstructionRequest, Status
from nullsight_core.store.blobs import Blobs
from nullsight_core.store.database import (
    ConflictError,
    hash_json,
    new_id,
    read_one,
    read_page,
    select_records,
)
from nullsight_core.store.files import Files, Input
from nullsight_core.store.operators import operator_id
from nullsight_core.store.tables import jobs

RECONSTRUCTION = "reconstruction"


def _fingerprint(request: ReconstructionRequest, inputs: Mapping[str, Input]) -> str:
    """What a retry shares with its original, although its attached files get new ids."""
    digests = [file_id and inputs[file_id].info.digest for file_id in (request.measurement, request.reference)]
    operator = operator_id(parse_operator(request.operator), inputs)
    return hash_json([digests, operator, request.recipe().model_dump(mode="json")])


class Jobs:
    def __init__(self, engine: Engine, files: Files, blobs: Blobs) -> None:
        self._engine = engine
        self._files = files
        self._blobs = blobs

    def add(
        self,
        project: str,
        request: ReconstructionRequest,
        inputs: Mapping[str, Input],
        idempotency_key: str | None = None,
    ) -> JobInfo:
        """Queue a checked request whose arrays are ids of `inputs`."""
        job_id, fingerprint = new_id("job"), _fingerprint(request, inputs)
        shown = {
            "id": job_id,
            "kind": RECONSTRUCTION,
            "status": "queued",
            "request": request.model_dump(mode="json"),
            "attempt": 0,
            "created_at": time.time(),
        }
        kept = {"project": project, "idempotency_key": idempotency_key, "fingerprint": fingerprint}
        try:
            with self._files.holding(project, f"job {job_id}", inputs.values()) as connection:
                connection.execute(insert(jobs), shown | kept | {"crashes": 0})
        except IntegrityError:
            if idempotency_key and (original := self._original(project, idempotency_key, fingerprint)):
                return original
            raise
        return JobInfo.model_validate(shown)

    def get(self, project: str, job_id: str) -> JobInfo:
        query = select_records(jobs, JobInfo, project).where(jobs.c.id == job_id)
        return read_one(self._engine, query, JobInfo, f"there is no job {job_id!r}")

    def page(self, project: str, status: Status | None, limit: int, cursor: int | None) -> Page[JobInfo]:
        query = select_records(jobs, JobInfo, project)
        if status:
            query = query.where(jobs.c.status == status)
        return read_page(self._engine, jobs, query, JobInfo, limit, cursor)

    def report(self, job: JobInfo) -> Report:
        if job.status != "succeeded":
            cause = f": {job.error.message}" if job.error else ""
            raise ConflictError(f"the job has no result, since its status is {job.status}{cause}")
        with self._engine.connect() as connection:
            return Report.model_validate(connection.scalar(select(jobs.c.report).where(jobs.c.id == job.id)))

    def result(self, job: JobInfo) -> Result:
        return self._blobs.read_result(job.id, job.attempt, self.report(job))

    def cancel(self, project: str, job_id: str) -> JobInfo:
        """End the job now, unless it has ended. Its worker stops when it next fails to renew the lease."""
        unfinished = jobs.c.status.in_(("queued", "running"))
        statement = update(jobs).where(jobs.c.project == project, jobs.c.id == job_id, unfinished)
        with self._engine.begin() as connection:
            connection.execute(statement.values(status="cancelled", finished_at=time.time()))
        return self.get(project, job_id)

    def delete(self, project: str, job_id: str) -> None:
        job = self.cancel(project, job_id)
        with self._files.releasing(project, f"job {job.id}") as connection:
            connection.execute(delete(jobs).where(jobs.c.id == job.id))
        for attempt in range(1, job.attempt + 1):
            self._blobs.remove_result(job.id, attempt)

    def _original(self, project: str, idempotency_key: str, fingerprint: str) -> JobInfo | None:
        query = select(jobs.c.id, jobs.c.fingerprint).filter_by(project=project, idempotency_key=idempotency_key)
        with self._engine.connect() as connection:
            row = connection.execute(query).first()
        if row and row.fingerprint != fingerprint:
            raise ConflictError(f"this Idempotency-Key belongs to {row.id}, which was a different request")
        return self.get(project, row.id) if row else None

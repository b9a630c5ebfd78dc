"""Jobs as their owners see them. What workers do to them is in `leases`."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from nullsight_core.formats import Loaded
from nullsight_core.problem.result import Result
from nullsight_core.schemas import Report, parse_operator
from nullsight_core.schemas.jobs import (
    RECONSTRUCTION,
    TRAINING,
    UNFINISHED,
    FileInfo,
    JobInfo,
    Part,
    ReconstructionRequest,
    TrainingRequest,
)
from nullsight_core.schemas.metadata import Metadata
from nullsight_core.store.blobs import Blobs
from nullsight_core.store.collection import StoredCollection
from nullsight_core.store.database import Database
from nullsight_core.store.files import Input, placement
from nullsight_core.store.holds import Holds
from nullsight_core.store.listing import page_json
from nullsight_core.store.models import pin_model, trained_id
from nullsight_core.store.operators import operator_id
from nullsight_core.store.records import ConflictError, Records, given, hash_json, new_id
from nullsight_core.store.tables import collections, jobs, models


# A fingerprint is what a retry shares with its original, although its files may have new ids.
def _fingerprint(request: ReconstructionRequest, inputs: Mapping[str, Input]) -> str:
    digests = [file_id and inputs[file_id].info.digest for file_id in (request.measurement, request.reference)]
    operator = operator_id(parse_operator(request.operator), inputs)
    return hash_json([digests, operator, request.recipe().model_dump(mode="json"), request.model])


def _training_fingerprint(request: TrainingRequest, inputs: Mapping[str, Input], files: Mapping[str, FileInfo]) -> str:
    def digests(file_ids: Sequence[str] | None) -> list[object]:
        return [(files[file_id].digest, files[file_id].axes) for file_id in file_ids or ()]

    groups = [
        [
            operator_id(parse_operator(group.operator), inputs),
            group.axes,
            *map(digests, (group.measurements, group.references)),
        ]
        for group in request.collection.groups
    ]
    return hash_json([groups, request.recipe().model_dump(mode="json"), request.name])


class Jobs:
    def __init__(self, database: Database, holds: Holds, blobs: Blobs) -> None:
        self._database = database
        self._holds = holds
        self._blobs = blobs
        self._records = Records(database, jobs, JobInfo)
        # Clients ask for this all the time, and building a statement takes longer than running it.
        self._one = self._records.select(bindparam("project")).where(jobs.c.id == bindparam("id"))

    def add(
        self,
        project: str,
        request: ReconstructionRequest,
        inputs: Mapping[str, Input],
        idempotency_key: str | None = None,
        model_id: str | None = None,
        metadata: Metadata | None = None,
    ) -> JobInfo:
        """Queue a checked request whose arrays are ids of `inputs`, with its model and its result's metadata."""

        def pin(connection: Connection, _job_id: str) -> None:
            if model_id:
                pin_model(connection, model_id)

        shown = request.model_dump(mode="json") | {"model": model_id}
        row = {"kind": RECONSTRUCTION, "request": shown, "model": model_id, "metadata": placement(metadata)}
        return self._insert(project, row, idempotency_key, _fingerprint(request, inputs), inputs, (), pin)

    def add_training(
        self,
        project: str,
        request: TrainingRequest,
        collection: StoredCollection,
        inputs: Mapping[str, Input],
        files: Mapping[str, FileInfo],
        idempotency_key: str | None = None,
    ) -> JobInfo:
        """Queue a checked request. `inputs` are its operators' arrays, and `files` its other files."""

        def keep_collection(connection: Connection, job_id: str) -> None:
            connection.execute(insert(collections), {"job": job_id, "document": collection.model_dump(mode="json")})

        # The collection lies apart, since the job's row is read and written several times a second.
        shown = request.recipe().model_dump(mode="json") | {"name": request.name or request.method}
        row = {"kind": TRAINING, "request": shown}
        fingerprint = _training_fingerprint(request, inputs, files)
        job = self._insert(project, row, idempotency_key, fingerprint, inputs, files, keep_collection)
        self._holds.attach(project, request.attach)
        return job

    def get(self, project: str, job_id: str) -> JobInfo:
        if rows := self._database.rows(self._one, {"project": project, "id": job_id}):
            return self._records.of(rows[0])
        raise self._records.missing(job_id)

    def page_json(self, project: str, limit: int, cursor: int | None, **equal: str | None) -> str:
        return page_json(self._database, project, limit, cursor, given(equal))

    def census(self) -> list[tuple[str, str, int]]:
        """The number of jobs of each status and kind, in all projects."""
        query = select(jobs.c.status, jobs.c.kind, func.count()).group_by(jobs.c.status, jobs.c.kind)
        return [(status, kind, count) for status, kind, count in self._database.rows(query)]

    def oldest_queued(self) -> dict[str, float]:
        """When the longest wait of each kind began."""
        query = select(jobs.c.kind, func.min(jobs.c.created_at)).filter_by(status="queued").group_by(jobs.c.kind)
        return {row.kind: row[1] for row in self._database.rows(query)}

    def report(self, job: JobInfo) -> Report:
        if job.status != "succeeded":
            cause = f": {job.error.message}" if job.error else ""
            raise ConflictError(f"the job has no result, since its status is {job.status}{cause}")
        if job.kind == TRAINING:
            raise ConflictError(f"a training's result is a model; this one's is at /v1/models/{job.model}")
        return Report.model_validate(self._column(job, "report"))

    def result(self, job: JobInfo) -> Result:
        return self._blobs.read_result(job.id, job.attempt, self.report(job))

    def part(self, job: JobInfo, part: Part) -> Loaded:
        """One image of the result, with its axes and metadata."""
        axes, metadata = self.report(job).axes, Metadata.model_validate(self._column(job, "metadata"))
        return Loaded(self._blobs.read_part(job.id, job.attempt, part), axes, metadata)

    def cancel(self, project: str, job_id: str) -> JobInfo:
        """End the job now, unless it has ended. Its worker stops when it next fails to renew the lease."""
        statement = update(jobs).where(jobs.c.project == project, jobs.c.id == job_id, jobs.c.status.in_(UNFINISHED))
        with self._database.begin() as connection:
            connection.execute(statement.values(status="cancelled", finished_at=time.time()))
        job = self.get(project, job_id)
        self.tidy(job.id)
        return job

    def delete(self, project: str, job_id: str) -> None:
        """A model that the job made stays."""
        job = self.cancel(project, job_id)
        self._holds.release(project, f"job {job.id}", delete(jobs).filter_by(id=job.id).returning(jobs.c.size))
        for attempt in range(1, job.attempt + 1):
            self._blobs.remove_result(job.id, attempt)

    def tidy(self, job_id: str, attempt: int | None = None) -> None:
        """Remove what the job has left that is not its result. `attempt` is the caller's own, and has ended."""
        columns = select(jobs.c.status, jobs.c.kind, jobs.c.attempt).filter_by(id=job_id)
        job = next(iter(self._database.rows(columns)), None)
        spent = {attempt} if attempt else set()
        if job and job.status not in UNFINISHED:
            spent |= set(range(1, job.attempt + 1))
        if job and job.status == "succeeded":
            spent.discard(job.attempt)
        for number in spent:
            self._blobs.remove_result(job_id, number)
            # A training that succeeded and was then deleted leaves its model.
            if (not job or job.kind == TRAINING) and not self._is_model(trained_id(job_id, number)):
                self._blobs.remove_model(trained_id(job_id, number))
        if not job or job.status not in UNFINISHED:
            self._blobs.remove_scratch(job_id)

    def _is_model(self, model_id: str) -> bool:
        return self._database.scalar(select(models.c.id).filter_by(id=model_id, deleted=False)) is not None

    def _column(self, job: JobInfo, name: str) -> object:
        if (value := self._database.scalar(select(jobs.c[name]).filter_by(id=job.id))) is None:
            raise self._records.missing(job.id)
        return value

    def _insert(
        self,
        project: str,
        row: dict[str, Any],
        idempotency_key: str | None,
        fingerprint: str,
        inputs: Mapping[str, Input],
        file_ids: Iterable[str],
        also: Callable[[Connection, str], None],
    ) -> JobInfo:
        """Commit a job with whatever `also` writes, or else find the job that it repeats."""
        job_id = new_id("job")
        shown = row | {"id": job_id, "status": "queued", "attempt": 0, "created_at": time.time()}
        kept = {"project": project, "idempotency_key": idempotency_key, "fingerprint": fingerprint, "crashes": 0}
        try:
            with self._holds.holding(project, f"job {job_id}", inputs.values(), file_ids) as connection:
                connection.execute(insert(jobs), shown | kept)
                also(connection, job_id)
        except IntegrityError:
            if idempotency_key and (original := self._original(project, idempotency_key, fingerprint)):
                return original
            raise
        return JobInfo.model_validate({name: shown[name] for name in shown.keys() & JobInfo.model_fields})

    def _original(self, project: str, idempotency_key: str, fingerprint: str) -> JobInfo | None:
        query = select(jobs.c.id, jobs.c.fingerprint).filter_by(project=project, idempotency_key=idempotency_key)
        row = next(iter(self._database.rows(query)), None)
        if row and row.fingerprint != fingerprint:
            raise ConflictError(f"this Idempotency-Key belongs to {row.id}, which was a different request")
        return self.get(project, row.id) if row else None

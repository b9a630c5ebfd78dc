"""Listing, following, cancelling and deleting jobs."""

import math

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from nullsight_api.context import Job, Paging, Patience, Project, Service, find_job
from nullsight_api.openapi import documented_query
from nullsight_api.watching import events, wait_for_end
from nullsight_core.schemas import validating
from nullsight_core.schemas.jobs import JobInfo, Kind, Page, Status

router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobPaging(Paging):
    status: Status | None = None
    kind: Kind | None = None


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("", response_model=Page[JobInfo], openapi_extra=documented_query(JobPaging))
async def list_jobs(request: Request, service: Service, project: Project) -> Response:
    with validating():  # by hand, since FastAPI would take longer over it than the database does
        paging = JobPaging.model_validate(dict(request.query_params))
    page = await service.look_up(service.store.jobs.page_json, project, **paging.model_dump())
    return Response(page, media_type="application/json")


@router.get("/{job_id}")
async def get_job(request: Request, service: Service, project: Project, job_id: str, patience: Patience) -> JobInfo:
    return await wait_for_end(request, service, project, await find_job(service, project, job_id), patience)


@router.get("/{job_id}/events", response_class=EventStream, status_code=200)
async def follow_job(service: Service, project: Project, job: Job, patience: Patience) -> Response:
    """The job as a `progress` event whenever it changes, then as an `end` event. `wait=N` stops it sooner."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}  # nginx would hold the events back
    return EventStream(events(service, project, job, patience or math.inf), headers=headers)


@router.post("/{job_id}/cancel")
def cancel_job(service: Service, project: Project, job_id: str) -> JobInfo:
    """A job that has already ended stays as it is."""
    return service.store.jobs.cancel(project, job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(service: Service, project: Project, job_id: str) -> None:
    """Cancel the job, and remove it with its result and the files that came with it. Its model stays."""
    service.store.jobs.delete(project, job_id)

"""Jobs, and what they have made."""

import math
from io import BytesIO
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from nullsight_api.bodies import documented_query
from nullsight_api.context import Paging, Patience, Project, Service
from nullsight_api.downloads import ARRAY_RESPONSES, Download, download
from nullsight_api.watching import events, wait_for_end
from nullsight_core import formats
from nullsight_core.figures import draw_figure
from nullsight_core.problem import build_problem, resolve
from nullsight_core.schemas import Array, Report, Spectra, parse_operator, validating
from nullsight_core.schemas.jobs import JobInfo, Kind, Page, Part, ReconstructionRequest, Status
from nullsight_core.store import NotFoundError, Store

router = APIRouter(prefix="/jobs", tags=["jobs"])


class JobPaging(Paging):
    status: Status | None = None
    kind: Kind | None = None


class ResultDownload(Download):
    part: Part = "full"
    """The whole image, what the operator sees of it, or the rest."""


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


class Png(Response):
    media_type = "image/png"


async def _find(service: Service, project: Project, job_id: str) -> JobInfo:
    return await service.look_up(service.store.jobs.get, project, job_id)


Job = Annotated[JobInfo, Depends(_find)]


@router.get("", response_model=Page[JobInfo], openapi_extra=documented_query(JobPaging))
async def list_jobs(request: Request, service: Service, project: Project) -> Response:
    with validating():  # by hand, since FastAPI would take longer over it than the database does
        paging = JobPaging.model_validate(dict(request.query_params))
    page = await service.look_up(service.store.jobs.page_json, project, **paging.model_dump())
    return Response(page, media_type="application/json")


@router.get("/{job_id}")
async def get_job(request: Request, service: Service, project: Project, job_id: str, patience: Patience) -> JobInfo:
    return await wait_for_end(request, service, project, await _find(service, project, job_id), patience)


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


@router.get("/{job_id}/result", response_class=Response, responses=ARRAY_RESPONSES)
def get_result(service: Service, job: Job, wanted: Annotated[ResultDownload, Query()]) -> Response:
    """With the measurement's voxel size, unit and coordinates, as far as the format holds them."""
    return download(f"{job.id}-{wanted.part}", service.store.jobs.part(job, wanted.part), wanted)


@router.get("/{job_id}/atoms", response_class=Response, responses=ARRAY_RESPONSES)
def get_atoms(service: Service, job: Job, wanted: Annotated[Download, Query()]) -> Response:
    """The atoms that the method learned, as (atom, channel, *spatial)."""
    result = service.store.jobs.result(job)
    if result.atoms is None:
        raise NotFoundError(f"the method {result.report.method} learned no atoms")
    return download(f"{job.id}-atoms", formats.Loaded(result.atoms, "NC" + "ZYX"[2 - result.atoms.ndim :]), wanted)


@router.get("/{job_id}/report")
def get_report(service: Service, job: Job) -> Report:
    return service.store.jobs.report(job)


@router.get("/{job_id}/spectra")
def get_spectra(service: Service, job: Job) -> Spectra:
    return service.store.jobs.report(job).spectra


@router.get("/{job_id}/figure.png", response_class=Png)
def get_figure(service: Service, job: Job) -> Response:
    result = service.store.jobs.result(job)
    return Png(draw_figure(result, _reference(service.store, job)))


@router.get("/{job_id}/preview.png", response_class=Png)
def get_preview(service: Service, job: Job) -> Response:
    """A small picture of a running reconstruction's current iterate."""
    picture = None if job.ended else service.store.blobs.read_preview(job.id, job.attempt)
    if picture is None:
        raise NotFoundError("only a reconstruction that is running has a preview, from about half a second on")
    stream = BytesIO()
    formats.write(stream, picture, None, "png")
    return Png(stream.getvalue(), headers={"Cache-Control": "no-store"})


def _reference(store: Store, job: JobInfo) -> Array | None:
    """The reference as it was scored: a larger scene is cropped to the result's frame."""
    request, read = ReconstructionRequest.model_validate(job.request), store.blobs.read_file
    if request.reference is None:
        return None
    spec = resolve(parse_operator(request.operator), read)
    problem = build_problem(read(request.measurement), spec, request.recipe(), read(request.reference))
    return None if problem.reference is None else problem.geometry.signal.unpack(problem.reference)

"""What a reconstruction has made."""

from io import BytesIO
from typing import Annotated

from fastapi import APIRouter, Query, Response

from nullsight_api.context import Job, Service
from nullsight_api.downloads import ARRAY_RESPONSES, Download, download
from nullsight_api.views.layers import read_reference
from nullsight_api.views.mapping import open_result
from nullsight_core import formats
from nullsight_core.figures import draw_figure
from nullsight_core.schemas import Report, Spectra
from nullsight_core.schemas.jobs import Part
from nullsight_core.store import NotFoundError

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


class ResultDownload(Download):
    part: Part = "full"
    """The whole image, what the operator sees of it, or the rest."""


class Png(Response):
    media_type = "image/png"


@router.get("/result", response_class=Response, responses=ARRAY_RESPONSES)
def get_result(service: Service, job: Job, wanted: Annotated[ResultDownload, Query()]) -> Response:
    """With the measurement's voxel size, unit and coordinates, as far as the format holds them."""
    return download(f"{job.id}-{wanted.part}", service.store.jobs.part(job, wanted.part), wanted)


@router.get("/atoms", response_class=Response, responses=ARRAY_RESPONSES)
def get_atoms(service: Service, job: Job, wanted: Annotated[Download, Query()]) -> Response:
    """The atoms that the method learned, as (atom, channel, *spatial)."""
    result = open_result(service.store, job)
    if result.atoms is None:
        raise NotFoundError(f"the method {result.report.method} learned no atoms")
    return download(f"{job.id}-atoms", formats.Loaded(result.atoms, "NC" + "ZYX"[2 - result.atoms.ndim :]), wanted)


@router.get("/report")
def get_report(service: Service, job: Job) -> Report:
    return service.store.jobs.report(job)


@router.get("/spectra")
def get_spectra(service: Service, job: Job) -> Spectra:
    return service.store.jobs.report(job).spectra


@router.get("/figure.png", response_class=Png)
def get_figure(service: Service, job: Job) -> Response:
    result = open_result(service.store, job)
    return Png(draw_figure(result, read_reference(service.store, job).array if result.report.psnr else None))


@router.get("/preview.png", response_class=Png)
def get_preview(service: Service, job: Job) -> Response:
    """A small picture of a running reconstruction's current iterate."""
    picture = None if job.ended else service.store.blobs.read_preview(job.id, job.attempt)
    if picture is None:
        raise NotFoundError("only a reconstruction that is running has a preview, from about half a second on")
    stream = BytesIO()
    formats.write(stream, picture, None, "png")
    return Png(stream.getvalue(), headers={"Cache-Control": "no-store"})

"""Arrays that are uploaded once and then named by id."""

import math
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from numpy.lib import format as npy_format
from starlette.datastructures import UploadFile

from nullsight_api.bodies import Body, receiving
from nullsight_api.checks import Intake
from nullsight_api.context import IdempotencyKey, Paging, Project, Service
from nullsight_api.downloads import ARRAY_RESPONSES, Download, download
from nullsight_api.inputs import decode
from nullsight_api.intake import check_room, take_in
from nullsight_api.openapi import documented_raw
from nullsight_core import formats
from nullsight_core.formats.base import check_header
from nullsight_core.schemas.jobs import FileInfo, Page

router = APIRouter(prefix="/files", tags=["files"])


@router.post("", status_code=201, openapi_extra=documented_raw())
async def upload_file(
    request: Request,
    service: Service,
    project: Project,
    name: Annotated[str, Query(max_length=500, description="`file.h5:/group/name` picks one array.")] = "upload",
    idempotency_key: IdempotencyKey = None,
) -> FileInfo:
    """Decode the body, which is the file itself, and store its array. With the same key again, it is stored once."""
    await check_room(request, service, project)
    async with receiving(request, service.settings.max_upload, name) as upload:
        if layout := _plain_layout(upload):
            add = service.store.files.add_samples
            return await run_in_threadpool(add, project, name, upload.file, *layout, idempotency_key)
        return await take_in(add_file, FileInfo, service, project, Body({"file": upload}), idempotency_key)


@router.get("")
def list_files(service: Service, project: Project, paging: Annotated[Paging, Query()]) -> Page[FileInfo]:
    """The uploads, without the files that came inside other requests."""
    return service.store.files.page(project, paging.limit, paging.cursor)


@router.get("/{file_id}")
def get_file(service: Service, project: Project, file_id: str) -> FileInfo:
    return service.store.files.get(project, file_id)


@router.get("/{file_id}/content", response_class=Response, responses=ARRAY_RESPONSES)
def get_content(service: Service, project: Project, file_id: str, wanted: Annotated[Download, Query()]) -> Response:
    item = service.store.files.load(project, file_id)
    return download(item.info.id, item.loaded(), wanted)


@router.delete("/{file_id}", status_code=204)
def delete_file(service: Service, project: Project, file_id: str) -> None:
    """Refused while a job or an operator uses the file."""
    service.store.files.delete(project, file_id)


def add_file(intake: Intake) -> FileInfo:
    upload = intake.body.fields["file"]
    return intake.store.files.add(intake.project, decode(upload, upload.filename), intake.idempotency_key)


def _plain_layout(upload: UploadFile) -> tuple[tuple[int, ...], np.dtype[Any]] | None:
    """The shape and type of a NumPy file that is already as it would be stored. The decoders judge all else."""
    stream = upload.file
    with suppress(Exception):
        if npy_format.read_magic(stream) == (1, 0) and formats.split_key(upload.filename or "")[1] is None:
            shape, is_fortran, dtype = npy_format.read_array_header_1_0(stream)
            check_header(shape, dtype)
            is_whole = stream.tell() + math.prod(shape) * dtype.itemsize == upload.size
            return (shape, dtype) if is_whole and not is_fortran and dtype == dtype.newbyteorder("<") else None
    return None

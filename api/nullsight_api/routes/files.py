"""Arrays that are uploaded once and then named by id."""

from tempfile import SpooledTemporaryFile
from typing import Annotated, BinaryIO, cast

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from nullsight_api.bodies import documented_raw, raw_body
from nullsight_api.context import Paging, Project, Service
from nullsight_api.downloads import ARRAY_RESPONSES, Download, download
from nullsight_core import formats
from nullsight_core.schemas.jobs import FileInfo, Page
from nullsight_core.store import Input, Store

router = APIRouter(prefix="/files", tags=["files"])

IN_MEMORY = 2**20  # a longer upload goes to a temporary file


@router.post("", status_code=201, openapi_extra=documented_raw())
async def upload_file(
    request: Request,
    service: Service,
    project: Project,
    name: Annotated[str, Query(max_length=500, description="`file.npz:key` picks one array.")] = "upload",
) -> FileInfo:
    """Decode the body, which is the file itself, and store its array."""
    with SpooledTemporaryFile(IN_MEMORY) as spool:
        async for chunk in raw_body(request, service.settings.max_upload).stream():
            await run_in_threadpool(spool.write, chunk)
        return await run_in_threadpool(_add, service.store, project, cast(BinaryIO, spool), name)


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
    return download(item.info.id, item.array, item.info.axes, wanted)


@router.delete("/{file_id}", status_code=204)
def delete_file(service: Service, project: Project, file_id: str) -> None:
    """Refused while a job or an operator uses the file."""
    service.store.files.delete(project, file_id)


def _add(store: Store, project: str, stream: BinaryIO, name: str) -> FileInfo:
    loaded = formats.read(stream, name)
    return store.files.add(project, Input.new(name, loaded.array, loaded.axes))

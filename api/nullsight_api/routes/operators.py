"""Specs that are stored once and then named."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from nullsight_api.bodies import reading
from nullsight_api.checks import Intake
from nullsight_api.context import Paging, Project, Service
from nullsight_api.inputs import Inputs
from nullsight_api.intake import check_room, take_in
from nullsight_api.openapi import documented
from nullsight_core.problem import check_operator
from nullsight_core.schemas import validating
from nullsight_core.schemas.jobs import OperatorInfo, OperatorRequest, Page

router = APIRouter(prefix="/operators", tags=["operators"])


@router.post("", status_code=201, openapi_extra=documented(OperatorRequest))
async def add_operator(request: Request, service: Service, project: Project) -> OperatorInfo:
    """Check a spec and store it. A name is never taken from another operator."""
    await check_room(request, service, project)
    async with reading(request, service.settings.max_upload) as body:
        return await take_in(store_operator, OperatorInfo, service, project, body)


@router.get("")
def list_operators(service: Service, project: Project, paging: Annotated[Paging, Query()]) -> Page[OperatorInfo]:
    return service.store.operators.page(project, paging.limit, paging.cursor)


@router.get("/{name_or_id:path}")  # a name may hold a slash
def get_operator(service: Service, project: Project, name_or_id: str) -> OperatorInfo:
    return service.store.operators.get(project, name_or_id)


@router.delete("/{name_or_id:path}", status_code=204)
def delete_operator(service: Service, project: Project, name_or_id: str) -> None:
    service.store.operators.delete(project, name_or_id)


def store_operator(intake: Intake) -> OperatorInfo:
    store, project, body = intake.store, intake.project, intake.body
    fields = dict(body.fields)
    if "spec" not in fields:
        fields = {"name": fields.pop("name", None), "spec": fields}
    with validating():
        request = OperatorRequest.model_validate(fields)
    inputs = Inputs(store, project, body)
    spec = inputs.take_spec(request.spec)
    inputs.refuse_unused()
    check_operator(inputs.resolved(spec))
    return store.operators.add(project, request.name, spec, inputs.by_id)

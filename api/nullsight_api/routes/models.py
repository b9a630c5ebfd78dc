"""Trained models. A route's `model` is an id, "name@version", or a name, which means its newest version."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from nullsight_api.bodies import Body, receiving
from nullsight_api.checks import Intake
from nullsight_api.context import Paging, Project, Service
from nullsight_api.inputs import stored_operator
from nullsight_api.intake import check_room, take_in
from nullsight_api.openapi import documented_raw
from nullsight_core.formats.models import decode_model
from nullsight_core.problem import operator_key
from nullsight_core.schemas import InputError, validating
from nullsight_core.schemas.jobs import MODEL_SUFFIX, ModelInfo, ModelName, Page
from nullsight_core.schemas.models import ModelCard
from nullsight_core.schemas.training import TrainedMethod

router = APIRouter(tags=["models"])

MAX_MODEL = 2**30  # bytes; a model is checked in memory


class ModelPaging(Paging):
    name: str | None = None
    method: TrainedMethod | None = None


class Weights(Response):
    media_type = "application/octet-stream"


@router.post("/models", status_code=201, openapi_extra=documented_raw())
async def upload_model(
    request: Request,
    service: Service,
    project: Project,
    name: Annotated[ModelName | None, Query(description="Left out, it is the model's method.")] = None,
) -> ModelInfo:
    """Store the body, a safetensors file that nullsight wrote, as the name's next version."""
    await check_room(request, service, project)
    async with receiving(request, min(service.settings.max_upload, MAX_MODEL), "model") as upload:
        return await take_in(add_model, ModelInfo, service, project, Body({"file": upload, "name": name}))


@router.get("/models")
def list_models(service: Service, project: Project, paging: Annotated[ModelPaging, Query()]) -> Page[ModelInfo]:
    return service.store.models.page(project, **paging.model_dump())


@router.get("/operators/{name_or_id:path}/models")
def list_models_of_operator(
    service: Service, project: Project, name_or_id: str, paging: Annotated[ModelPaging, Query()]
) -> Page[ModelInfo]:
    """The models that were trained through this operator, whatever its noise and background."""
    key = operator_key(stored_operator(service.store, project, name_or_id))
    return service.store.models.page(project, operator_key=key, **paging.model_dump())


@router.get("/models/{model}")
def get_model(service: Service, project: Project, model: str) -> ModelInfo:
    return service.store.models.get(project, model)


@router.get("/models/{model}/weights", response_class=Weights)
def get_weights(service: Service, project: Project, model: str) -> Response:
    """The safetensors file, with the card in its metadata."""
    model_id = service.store.models.get(project, model).id
    headers = {"Content-Disposition": f'attachment; filename="{model_id}{MODEL_SUFFIX}"'}
    return Weights(service.store.blobs.read_model(model_id), headers=headers)


@router.delete("/models/{model}", status_code=204)
def delete_model(service: Service, project: Project, model: str) -> None:
    """Delete one version. Refused while a queued or running job uses it."""
    service.store.models.delete(project, model)


def add_model(intake: Intake) -> ModelInfo:
    name, data = intake.body.fields["name"], intake.body.fields["file"].file.read()
    card = decode_model(data).card
    with validating("model"):  # a NaN is written as null, and a card that cannot be read back would spoil every list
        card = ModelCard.model_validate_json(card.model_dump_json())
    if not all(re.fullmatch(r"[0-9a-f]{32}", key) for key in card.operators):
        raise InputError("model.operators: must be the hashes that training wrote")
    return intake.store.models.add(intake.project, name or card.method, card, data)

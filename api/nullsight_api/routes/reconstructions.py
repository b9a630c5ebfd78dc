"""Submitting a reconstruction. Whatever can be refused is refused before anything is stored."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from nullsight_api.bodies import Body, documented, reading
from nullsight_api.context import Parts, Patience, Project, Service
from nullsight_api.inputs import Inputs
from nullsight_api.watching import wait_for_end
from nullsight_core.problem import build_problem
from nullsight_core.schemas import Identity, InputError, OperatorSpec, parse_operator, validating
from nullsight_core.schemas.jobs import JobInfo, ReconstructionRequest
from nullsight_core.store import NotFoundError, Store

router = APIRouter(prefix="/reconstructions", tags=["jobs"])


@router.post(
    "",
    responses={202: {"model": JobInfo, "description": "The job, which has not ended yet"}},
    response_description="The job, which has ended",
    openapi_extra=documented(ReconstructionRequest, "measurement", "reference"),
)
async def submit_reconstruction(
    request: Request,
    response: Response,
    service: Service,
    project: Project,
    patience: Patience,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> JobInfo:
    """Queue a job. Sent again with the same `Idempotency-Key`, it answers with the same job."""
    async with reading(request, service.settings.max_upload) as body:
        job = await run_in_threadpool(_submit, service, project, body, idempotency_key)
    job = await wait_for_end(request, service.store, project, job, patience)
    response.status_code = 200 if job.ended else 202
    response.headers["Location"] = request.url_for("get_job", job_id=job.id).path
    return job


def _submit(service: Parts, project: str, body: Body, idempotency_key: str | None) -> JobInfo:
    inputs = Inputs(service.store, project, body)
    spec = inputs.take_spec(_spec(service.store, project, body.fields.get("operator")))
    fields = inputs.take_fields("measurement", "reference")
    inputs.refuse_unused()
    with validating():
        request = ReconstructionRequest.model_validate(fields | {"operator": spec})
    measurement = inputs.by_id[request.measurement]
    request = request.model_copy(update={"axes": request.axes or measurement.info.axes})
    reference = inputs.array(request.reference) if request.reference else None
    build_problem(measurement.array, inputs.resolved(spec), request.recipe(), reference)
    job = service.store.jobs.add(project, request, inputs.by_id, idempotency_key)
    service.dispatcher.announce(job.kind)
    return job


def _spec(store: Store, project: str, operator: object) -> OperatorSpec:
    if operator is None:
        return Identity()
    try:
        return parse_operator(store.operators.get(project, operator).spec if isinstance(operator, str) else operator)
    except NotFoundError as error:
        raise InputError(f"operator: {error}") from None

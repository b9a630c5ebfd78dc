"""Submitting a reconstruction. Whatever can be refused is refused before anything is stored."""

from fastapi import APIRouter

from nullsight_api.bodies import reading
from nullsight_api.checks import Intake
from nullsight_api.inputs import Inputs
from nullsight_api.openapi import documented
from nullsight_api.submission import SUBMITTED, Submitted
from nullsight_core.placement import result_metadata
from nullsight_core.problem import Problem, build_problem, check_model, misfit, operator_key
from nullsight_core.problem.models import USABLE
from nullsight_core.schemas import Identity, InputError, OperatorSpec, validating
from nullsight_core.schemas.jobs import NO_MODEL, JobInfo, ModelInfo, ReconstructionRequest
from nullsight_core.store import NotFoundError, Store

router = APIRouter(prefix="/reconstructions", tags=["jobs"])

# The other methods use a model only when they are given one.
_FIND_THEIR_MODEL = ("auto", "moi", "pnp")


@router.post("", responses=SUBMITTED, openapi_extra=documented(ReconstructionRequest, "measurement", "reference"))
async def submit_reconstruction(submission: Submitted) -> JobInfo:
    """Queue a job. Sent again with the same `Idempotency-Key`, it answers with the same job."""
    return await submission.queue(reading, add_reconstruction)


def add_reconstruction(intake: Intake) -> JobInfo:
    store, project, body = intake.store, intake.project, intake.body
    inputs = Inputs(store, project, body)
    operator = body.fields.get("operator")
    spec = inputs.take_operator(Identity() if operator is None else operator)
    fields = inputs.take_fields("measurement", "reference")
    inputs.refuse_unused()
    with validating():
        request = ReconstructionRequest.model_validate(fields | {"operator": spec})
    measurement = inputs.by_id[request.measurement]
    request = request.model_copy(update={"axes": request.axes or measurement.info.axes})
    reference = inputs.array(request.reference) if request.reference else None
    resolved = inputs.resolved(spec)
    problem = build_problem(measurement.array, resolved, request.recipe(), reference)
    model = _choose_model(store, project, request, resolved, problem)
    check_model(model.card if model else None, resolved, problem, request)
    metadata = result_metadata(measurement.loaded().metadata, resolved, problem)
    return store.jobs.add(project, request, inputs.by_id, intake.idempotency_key, model.id if model else None, metadata)


def _choose_model(
    store: Store, project: str, request: ReconstructionRequest, spec: OperatorSpec, problem: Problem
) -> ModelInfo | None:
    if request.model is None and request.method in _FIND_THEIR_MODEL:
        methods = USABLE[request.method]
        return store.models.newest(
            project, operator_key(spec), methods, lambda card: not misfit(card, spec, problem, request)
        )
    if request.model is None or request.model == NO_MODEL:
        return None
    try:
        return store.models.get(project, request.model)
    except NotFoundError as error:
        raise InputError(f"model: {error}") from None

"""Whether a prior can be learned through some operators. The answer comes at once, and nothing is stored."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from nullsight_api.bodies import Body, reading_json
from nullsight_api.checks import Intake
from nullsight_api.context import Project, Service
from nullsight_api.inputs import Inputs
from nullsight_api.intake import take_in
from nullsight_api.openapi import documented_json
from nullsight_core.problem import analyze
from nullsight_core.schemas import validating
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.jobs import AnalysisRequest

router = APIRouter(tags=["operators"])


@router.get("/operators/{name_or_id:path}/analysis")
async def get_analysis(
    service: Service,
    project: Project,
    name_or_id: str,
    others: Annotated[
        tuple[str, ...], Query(alias="with", description="Another stored operator to analyse with it. Repeatable.")
    ] = (),
    shape: Annotated[str | None, Query(description="The signal's, without channels, such as `256,256`.")] = None,
    dimension: Annotated[int | None, Query(description="k, the dimension of the set of signals.")] = None,
) -> Analysis:
    find = service.store.operators.get
    operators = [(await service.look_up(find, project, name)).spec for name in (name_or_id, *others)]
    fields = {"operators": operators, "shape": shape.split(",") if shape else None, "dimension": dimension}
    return await take_in(analyze_request, Analysis, service, project, Body(fields))


@router.post("/analysis", openapi_extra=documented_json(AnalysisRequest))
async def analyze_operators(request: Request, service: Service, project: Project) -> Analysis:
    """The same, for operators that need not be stored."""
    async with reading_json(request, service.settings.max_upload) as body:
        return await take_in(analyze_request, Analysis, service, project, body)


def analyze_request(intake: Intake) -> Analysis:
    with validating():
        request = AnalysisRequest.model_validate(intake.body.fields)
    inputs = Inputs(intake.store, intake.project, intake.body)
    specs = [inputs.resolved(inputs.take_operator(operator)) for operator in request.operators]
    return analyze(specs, request.shape, request.dimension)

"""Whether a prior can be learned through some operators. The answer comes at once, and nothing is stored."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from nullsight_api.bodies import Body, documented_json, read_json
from nullsight_api.context import Project, Service
from nullsight_api.inputs import Inputs
from nullsight_core.problem import analyze
from nullsight_core.schemas import validating
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.jobs import AnalysisRequest
from nullsight_core.store import Store

router = APIRouter(tags=["operators"])


@router.get("/operators/{name_or_id:path}/analysis")
def get_analysis(
    service: Service,
    project: Project,
    name_or_id: str,
    others: Annotated[
        tuple[str, ...], Query(alias="with", description="Another stored operator to analyse with it. Repeatable.")
    ] = (),
    shape: Annotated[str | None, Query(description="The signal's, without channels, such as `256,256`.")] = None,
    dimension: Annotated[int | None, Query(description="k, the dimension of the set of signals.")] = None,
) -> Analysis:
    operators = [service.store.operators.get(project, name).spec for name in (name_or_id, *others)]
    fields = {"operators": operators, "shape": shape.split(",") if shape else None, "dimension": dimension}
    return _analyze(service.store, project, Body(fields))


@router.post("/analysis", openapi_extra=documented_json(AnalysisRequest))
async def analyze_operators(request: Request, service: Service, project: Project) -> Analysis:
    """The same, for operators that need not be stored."""
    body = await read_json(request, service.settings.max_upload)
    return await run_in_threadpool(_analyze, service.store, project, body)


def _analyze(store: Store, project: str, body: Body) -> Analysis:
    with validating():
        request = AnalysisRequest.model_validate(body.fields)
    inputs = Inputs(store, project, body)
    specs = [inputs.resolved(inputs.take_operator(operator)) for operator in request.operators]
    return analyze(specs, request.shape, request.dimension)

"""Submitting a training. Its files are read once, one at a time, and it is refused before anything is stored."""

from fastapi import APIRouter

from nullsight_api.bodies import Body, reading_json
from nullsight_api.checks import Intake
from nullsight_api.inputs import Inputs
from nullsight_api.openapi import documented_json
from nullsight_api.submission import SUBMITTED, Submitted
from nullsight_core.problem import survey
from nullsight_core.schemas import Array, InputError, validating
from nullsight_core.schemas.jobs import FileInfo, JobInfo, TrainingRequest
from nullsight_core.schemas.training import Group
from nullsight_core.store import NotFoundError, Store, StoredCollection

router = APIRouter(prefix="/trainings", tags=["jobs"])


@router.post("", responses=SUBMITTED, openapi_extra=documented_json(TrainingRequest))
async def submit_training(submission: Submitted) -> JobInfo:
    """Queue a job whose result is a stored model. Once it has succeeded, its `model` is that model's id."""
    return await submission.queue(reading_json, add_training)


def add_training(intake: Intake) -> JobInfo:
    store, project, request = intake.store, intake.project, _parse(intake.body)
    if request.seconds > intake.settings.max_training:
        raise InputError(f"seconds: is over this server's limit of {intake.settings.max_training:,.0f}")
    inputs = Inputs(store, project, intake.body)
    groups = tuple(_with_spec(inputs, number, group) for number, group in enumerate(request.collection.groups))
    files = _files(store, project, groups)
    if strangers := [file_id for file_id in request.attach if file_id not in files and file_id not in inputs.by_id]:
        raise InputError(f"attach: {strangers[0]!r} is not a file of the collection")
    collection = StoredCollection(
        groups=groups,
        names={file.id: file.name for file in files.values()},
        axes={file.id: file.axes for file in files.values() if file.axes},
    )

    def read(file_id: str) -> Array:
        return inputs.array(file_id) if file_id in inputs.by_id else store.blobs.read_file(file_id)

    survey(collection.parts(read), request.recipe())
    request = request.model_copy(update={"collection": collection})
    return store.jobs.add_training(project, request, collection, inputs.by_id, files, intake.idempotency_key)


def _parse(body: Body) -> TrainingRequest:
    fields = dict(body.fields)
    if "groups" in fields and "collection" not in fields:
        fields["collection"] = {"groups": fields.pop("groups")}
    with validating():
        return TrainingRequest.model_validate(fields)


def _with_spec(inputs: Inputs, number: int, group: Group) -> Group:
    try:
        return group.model_copy(update={"operator": inputs.take_operator(group.operator)})
    except InputError as error:
        raise InputError(f"groups.{number}.{error}") from None


def _files(store: Store, project: str, groups: tuple[Group, ...]) -> dict[str, FileInfo]:
    ids = [file_id for group in groups for file_id in (*group.measurements, *(group.references or ()))]
    try:
        return store.files.get_all(project, ids)
    except NotFoundError as error:
        raise InputError(f"collection: {error}; name each by the id that POST /v1/files gives") from None

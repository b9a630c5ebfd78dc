"""The client of a nullsight server."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, Unpack

import numpy as np

from nullsight.collection import CollectionSource, gather
from nullsight.credentials import find_server
from nullsight.errors import RequestError
from nullsight.jobs import DEFAULT_TIMEOUT, BaseJob, Job, TrainingJob, job_of
from nullsight.result import Result
from nullsight.staging import Staging, upload
from nullsight.transport import PATIENT, Model, Transport, once, route
from nullsight.uploads import Operator, Source, Uploads, load_operator, open_file
from nullsight_core.schemas import InputError, Progress
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.jobs import MODEL_SUFFIX, FileInfo, JobInfo, ModelInfo, OperatorInfo, Page, Status

StoredModel: TypeAlias = ModelInfo | str
"""A model's record, id, "name@version", or name, which means its newest version."""

_LAST_WORD = 2.0  # seconds for which Ctrl-C tries to reach the server


class RecipeFields(TypedDict, total=False):
    """The fields of `Recipe`. The server checks them, so an old client can ask for a new method."""

    method: str | None
    effort: str | None
    options: Mapping[str, Any] | None
    axes: str | None
    seed: int | None
    peak: float | None
    force: bool | None


class TrainingFields(TypedDict, total=False):
    """The fields of `TrainingRecipe`, and the name to store the model under."""

    method: str | None
    seconds: float | None
    options: Mapping[str, Any] | None
    seed: int | None
    force: bool | None
    name: str | None


class Client:
    """Without arguments it takes NULLSIGHT_URL and NULLSIGHT_KEY, or else what `nullsight serve` saved.

    While the server is out of reach or busy, a request is tried again for `retry_seconds`.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, retry_seconds: float = 300) -> None:
        self._transport = Transport(*find_server(url, key), retry_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def url(self) -> str:
        return self._transport.url

    def reconstruct(
        self,
        measurement: Source,
        operator: Operator | None = None,
        *,
        reference: Source | None = None,
        model: StoredModel | os.PathLike[str] | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_progress: Callable[[Progress], None] | None = None,
        idempotency_key: str | None = None,
        lazy: bool = False,
        **recipe: Unpack[RecipeFields],
    ) -> Result:
        """Submit a job and wait for its result. Ctrl-C cancels the job.

        With `lazy`, the image is downloaded only if it is read, which suits a result that is only saved.
        """
        job = self.submit(
            measurement, operator, reference=reference, model=model, idempotency_key=idempotency_key, **recipe
        )
        with _cancelled_on_interrupt(job):
            return job.result(timeout, on_progress, lazy=lazy)

    def submit(
        self,
        measurement: Source,
        operator: Operator | None = None,
        *,
        reference: Source | None = None,
        model: StoredModel | os.PathLike[str] | None = None,
        idempotency_key: str | None = None,
        **recipe: Unpack[RecipeFields],
    ) -> Job:
        """Queue a job. No operator means denoising; a `reference` is used for scores alone.

        `model` is a stored one, "none", or a file, which is uploaded first. Left out, the newest that fits is used.
        """
        fields = {name: _text(value) for name, value in recipe.items() if value is not None}
        with Uploads() as uploads:
            fields["measurement"] = uploads.add("measurement", measurement)
            if operator is not None:
                fields["operator"] = uploads.add_operator(operator)
            if reference is not None:
                fields["reference"] = uploads.add("reference", reference)
            if isinstance(model, os.PathLike) or (isinstance(model, str) and model.lower().endswith(MODEL_SUFFIX)):
                model = self.upload_model(model)
            if model is not None:
                fields["model"] = _reference(model)
            form, headers = uploads.form(fields), once(idempotency_key)
            info = self._transport.ask(JobInfo, "POST", route("reconstructions"), files=form, headers=headers)
        return Job(self._transport, info)

    def train(
        self,
        collection: CollectionSource,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_progress: Callable[[Progress], None] | None = None,
        idempotency_key: str | None = None,
        **recipe: Unpack[TrainingFields],
    ) -> ModelInfo:
        """Submit a training and wait for its model. Ctrl-C cancels the job."""
        job = self.submit_training(collection, idempotency_key=idempotency_key, **recipe)
        with _cancelled_on_interrupt(job):
            return job.result(timeout, on_progress)

    def submit_training(
        self, collection: CollectionSource, *, idempotency_key: str | None = None, **recipe: Unpack[TrainingFields]
    ) -> TrainingJob:
        """Upload what the server lacks, and queue a training. Those uploads are deleted with the job."""
        gathered = gather(collection)
        fields = _plain_values({name: value for name, value in recipe.items() if value is not None})
        with Staging(self._transport) as staging:
            operators = [staging.add_operator(group.operator) for group in gathered.groups]
            ids = staging.add_all(gathered.sources)
            groups = [
                {
                    "operator": operator,
                    "measurements": [ids[name] for name in group.measurements],
                    "axes": group.axes,
                    "references": group.references and [ids[name] for name in group.references],
                }
                for group, operator in zip(gathered.groups, operators, strict=True)
            ]
            body = fields | {"collection": {"groups": groups}, "attach": staging.ids}
            headers = once(idempotency_key)
            info = self._transport.ask(JobInfo, "POST", route("trainings"), json=body, headers=headers, timeout=PATIENT)
            staging.ids = []
        return TrainingJob(self._transport, info)

    def analyze(
        self,
        *operators: Operator | Sequence[Operator],
        shape: Sequence[int] | None = None,
        dimension: int | None = None,
    ) -> Analysis:
        """Whether a prior can be learned through the operators together. `dimension` is that of the set of signals."""
        specs = [load_operator(one) for given in operators for one in _listed(given)]
        fields = _plain_values({"shape": shape, "dimension": dimension})
        with Staging(self._transport) as staging:
            body = fields | {"operators": [staging.add_operator(spec) for spec in specs]}
            return self._transport.ask(Analysis, "POST", route("analysis"), json=body)

    def job(self, job_id: str) -> Job | TrainingJob:
        return job_of(self._transport, self._transport.ask(JobInfo, "GET", route("jobs", job_id)))

    def jobs(self, status: Status | None = None) -> Iterator[Job | TrainingJob]:
        """The project's jobs, newest first."""
        infos = self._list(Page[JobInfo], "jobs", status=status)
        return (job_of(self._transport, info) for info in infos)

    def upload(self, source: Source) -> FileInfo:
        """Store an array or a file, for any number of jobs to use."""
        return upload(self._transport, source)

    def files(self) -> Iterator[FileInfo]:
        return self._list(Page[FileInfo], "files")

    def delete_file(self, file_id: str) -> None:
        self._transport.send("DELETE", route("files", file_id))

    def add_operator(self, operator: Operator, name: str | None = None) -> OperatorInfo:
        """Store a spec with its arrays, so that jobs can give its name in its place."""
        with Uploads() as uploads:
            fields = {"spec": uploads.add_operator(operator)} | ({} if name is None else {"name": name})
            return self._transport.ask(OperatorInfo, "POST", route("operators"), files=uploads.form(fields))

    def operator(self, name_or_id: str) -> OperatorInfo:
        return self._transport.ask(OperatorInfo, "GET", route("operators", name_or_id))

    def operators(self) -> Iterator[OperatorInfo]:
        return self._list(Page[OperatorInfo], "operators")

    def delete_operator(self, name_or_id: str) -> None:
        self._transport.send("DELETE", route("operators", name_or_id))

    def model(self, model: StoredModel) -> ModelInfo:
        return self._transport.ask(ModelInfo, "GET", route("models", _reference(model)))

    def models(
        self, name: str | None = None, method: str | None = None, operator: OperatorInfo | str | None = None
    ) -> Iterator[ModelInfo]:
        """The project's models, newest first. With `operator`, a stored one, those that were trained through it."""
        within = () if operator is None else ("operators", _reference(operator))
        return self._list(Page[ModelInfo], *within, "models", name=name, method=method)

    def upload_model(self, path: str | os.PathLike[str], name: str | None = None) -> ModelInfo:
        """Store a file as the next version of `name`, or of the file's own name, unless it already is the newest."""
        params = {"name": Path(path).stem.replace("@", "-") if name is None else name}
        with open_file("model", Path(path)) as stream:
            return self._transport.ask(ModelInfo, "POST", route("models"), params=params, content=stream)

    def download_model(self, model: StoredModel, path: str | os.PathLike[str]) -> None:
        self._transport.download(route("models", _reference(model), "weights"), Path(path))

    def delete_model(self, model: StoredModel) -> None:
        """Delete one version."""
        # By its id, since a retry by name would take the version before it too.
        self._transport.send("DELETE", route("models", self.model(model).id))

    def _list(self, kind: type[Page[Model]], *segments: str, **filters: str | None) -> Iterator[Model]:
        params: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self._transport.ask(kind, "GET", route(*segments), params=params)
            yield from page.items
            if page.next is None:
                return
            params = params | {"cursor": page.next}


@contextmanager
def _cancelled_on_interrupt(job: BaseJob) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        with suppress(RequestError):
            job.cancel(timeout=_LAST_WORD)
        raise


def _reference(stored: ModelInfo | OperatorInfo | str) -> str:
    return stored if isinstance(stored, str) else stored.id


def _listed(given: Operator | Sequence[Operator]) -> Sequence[Operator]:
    return given if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _plain_values(fields: dict[str, Any]) -> dict[str, Any]:
    """With NumPy's numbers made Python's. One that is not finite goes as text, for the server to refuse by name."""
    return json.loads(_text(fields), parse_constant=str)


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=_plain)
    return str(value)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"options: a {type(value).__name__} cannot be sent as JSON")

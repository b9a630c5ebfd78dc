"""The client of a nullsight server."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from nullsight.credentials import find_server
from nullsight.errors import RequestError
from nullsight.jobs import DEFAULT_TIMEOUT, Job, Result
from nullsight.transport import Model, Transport, route
from nullsight.uploads import Operator, Source, Uploads
from nullsight_core.schemas import InputError, Progress
from nullsight_core.schemas.jobs import FileInfo, JobInfo, OperatorInfo, Page, Status


class RecipeFields(TypedDict, total=False):
    """The fields of `Recipe`. The server checks them, so an old client can ask for a new method."""

    method: str | None
    effort: str | None
    options: Mapping[str, Any] | None
    axes: str | None
    seed: int | None
    peak: float | None


class Client:
    """Without arguments it takes NULLSIGHT_URL and NULLSIGHT_KEY, or else what `nullsight serve` saved."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._transport = Transport(*find_server(url, key))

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
        timeout: float | None = DEFAULT_TIMEOUT,
        on_progress: Callable[[Progress], None] | None = None,
        idempotency_key: str | None = None,
        **recipe: Unpack[RecipeFields],
    ) -> Result:
        """Submit a job and wait for its result. Ctrl-C cancels the job."""
        job = self.submit(measurement, operator, reference=reference, idempotency_key=idempotency_key, **recipe)
        try:
            return job.result(timeout, on_progress)
        except KeyboardInterrupt:
            with suppress(RequestError):
                job.cancel()
            raise

    def submit(
        self,
        measurement: Source,
        operator: Operator | None = None,
        *,
        reference: Source | None = None,
        idempotency_key: str | None = None,
        **recipe: Unpack[RecipeFields],
    ) -> Job:
        """Queue a job. No operator means denoising; a `reference` is used for scores alone."""
        fields = {name: _text(value) for name, value in recipe.items() if value is not None}
        headers = {"Idempotency-Key": idempotency_key.encode()} if idempotency_key else None
        with Uploads() as uploads:
            fields["measurement"] = uploads.add("measurement", measurement)
            if operator is not None:
                fields["operator"] = uploads.add_operator(operator)
            if reference is not None:
                fields["reference"] = uploads.add("reference", reference)
            form = uploads.form(fields)
            info = self._transport.ask(JobInfo, "POST", route("reconstructions"), files=form, headers=headers)
        return Job(self._transport, info)

    def job(self, job_id: str) -> Job:
        return Job(self._transport, self._transport.ask(JobInfo, "GET", route("jobs", job_id)))

    def jobs(self, status: Status | None = None) -> Iterator[Job]:
        """The project's jobs, newest first."""
        infos = self._list(Page[JobInfo], "jobs", {"status": status} if status else {})
        return (Job(self._transport, info) for info in infos)

    def upload(self, source: Source) -> FileInfo:
        """Store an array or a file, for any number of jobs to use."""
        with Uploads() as uploads:
            name = uploads.add("array", source)
            if not uploads.streams:
                raise InputError(f"{name} is already on the server")
            (stream,) = uploads.streams.values()
            return self._transport.ask(FileInfo, "POST", route("files"), params={"name": name}, content=stream)

    def files(self) -> Iterator[FileInfo]:
        return self._list(Page[FileInfo], "files", {})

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
        return self._list(Page[OperatorInfo], "operators", {})

    def delete_operator(self, name_or_id: str) -> None:
        self._transport.send("DELETE", route("operators", name_or_id))

    def _list(self, kind: type[Page[Model]], resource: str, params: dict[str, Any]) -> Iterator[Model]:
        while True:
            page = self._transport.ask(kind, "GET", route(resource), params=params)
            yield from page.items
            if page.next is None:
                return
            params = params | {"cursor": page.next}


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return json.dumps(dict(value), default=_plain)
    return str(value)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"options: a {type(value).__name__} cannot be sent as JSON")

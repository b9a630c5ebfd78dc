"""Checking and storing what a request brings. A large one gets a process of its own.

So the API's memory stays flat, and an array that exhausts the machine's costs one request and not the server.
"""

import json
import logging
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import import_module
from signal import SIGKILL
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from nullsight_api.bodies import Body, declared_size
from nullsight_api.context import Parts
from nullsight_api.errors import NO_MEMORY, refusal_for
from nullsight_core.children import die_first, start_module
from nullsight_core.logs import log_job, start_logging
from nullsight_core.schemas.jobs import FILE_ID, JobInfo
from nullsight_core.settings import Settings, load_settings
from nullsight_core.store import Store

log = logging.getLogger("nullsight_api.intake")  # __name__ may be "__main__"

Answer = TypeVar("Answer", bound=BaseModel)

LARGE = 32 * 2**20  # bytes; memory against the second or so that a process takes to start


@dataclass(frozen=True)
class Intake:
    """All that a check is handed, in either process."""

    settings: Settings
    store: Store
    project: str
    body: Body
    idempotency_key: str | None


async def check_room(
    request: Request, service: Parts, project: str, is_job: bool = False, idempotency_key: str | None = None
) -> None:
    """Refuse a project that is at a limit, before the body is read."""
    size = declared_size(request, service.settings.max_upload)
    await service.look_up(service.store.projects.check_room, project, size, is_job, idempotency_key)


async def take_in(
    check: Callable[[Intake], Answer],
    answer: type[Answer],
    service: Parts,
    project: str,
    body: Body,
    idempotency_key: str | None = None,
) -> Answer:
    """`check` is a module's own function, so that another process can find it."""
    intake = Intake(service.settings, service.store, project, body, idempotency_key)
    made = await run_in_threadpool(lambda: check(intake) if _size(intake) <= LARGE else None)
    if made is None:
        async with service.large_checks:
            made = answer.model_validate(await run_in_threadpool(_check_apart, check, intake))
    if isinstance(made, JobInfo) and made.status == "queued":
        log_job(log, made.id, "is queued", project=project)
        service.dispatcher.announce(made.kind)
    return made


def _size(intake: Intake) -> int:
    """Of the files that came, and of the stored ones that are named."""
    named = FILE_ID.findall(json.dumps(intake.body.fields, default=lambda _: None))
    stored = intake.store.files.total_size(intake.project, sorted(set(named))) if named else 0
    return stored + sum(upload.size or 0 for upload in intake.body.uploads())


def _check_apart(check: Callable[[Intake], BaseModel], intake: Intake) -> object:
    """The child inherits the uploads' temporary files."""

    def describe(field: str, upload: UploadFile) -> tuple[str, str | None, int]:
        number = upload.file.fileno()
        upload.file.seek(0)  # which flushes it
        return field, upload.filename, number

    fields = intake.body.fields
    mains = [describe(name, value) for name, value in fields.items() if isinstance(value, UploadFile)]
    sides = [describe(*side) for side in intake.body.side_files]
    order = {
        "check": [check.__module__, check.__name__],
        "project": intake.project,
        "idempotency_key": intake.idempotency_key,
        "fields": {name: value for name, value in fields.items() if not isinstance(value, UploadFile)},
        "mains": mains,
        "sides": sides,
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with start_module(__name__, intake.settings, pass_fds=[file[2] for file in mains + sides], **pipes) as child:
        output, _ = child.communicate(json.dumps(order).encode())
    if child.returncode == -SIGKILL:
        raise HTTPException(413, NO_MEMORY)
    if child.returncode:
        raise RuntimeError(f"the check of a large request ended with status {child.returncode}")
    reply = json.loads(output.splitlines()[-1])  # a decoder may have printed before it
    if "refusal" in reply:
        raise HTTPException(*reply["refusal"])
    return reply["answer"]


def _obey(order: dict[str, Any], settings: Settings) -> dict[str, object]:
    module, function = order["check"]
    try:
        with ExitStack() as stack:

            def inherit(field: str, filename: str | None, number: int) -> tuple[str, UploadFile]:
                return field, UploadFile(stack.enter_context(open(number, "rb")), filename=filename)

            mains, sides = ([inherit(*file) for file in order[name]] for name in ("mains", "sides"))
            store = stack.enter_context(closing(Store(settings)))
            body = Body(order["fields"] | dict(mains), sides)
            intake = Intake(settings, store, order["project"], body, order["idempotency_key"])
            return {"answer": getattr(import_module(module), function)(intake).model_dump(mode="json")}
    except Exception as error:
        if refusal := refusal_for(error):
            return {"refusal": [refusal.status_code, refusal.detail, refusal.headers]}
        raise


def _main() -> None:
    die_first()
    settings = load_settings()
    start_logging(settings)
    print("\n" + json.dumps(_obey(json.load(sys.stdin), settings)))


if __name__ == "__main__":
    _main()

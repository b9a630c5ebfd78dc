"""Checking and storing what a request brings. A large one is checked in another process.

So the API's memory stays flat, and an array that exhausts the machine's costs one request and not the server.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from nullsight_api.bodies import Body, declared_size
from nullsight_api.checks import Intake
from nullsight_api.context import Parts
from nullsight_core.schemas.jobs import FILE_ID
from nullsight_core.store import NotFoundError

Answer = TypeVar("Answer", bound=BaseModel)

LARGE = 32 * 2**20  # bytes that a request may bring or name, and still be checked within the API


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
    return answer.model_validate(await service.checkers.run(check, intake)) if made is None else made


def _size(intake: Intake) -> int:
    """Of the files that came, and of the stored ones that the request or its stored operators name."""
    documents = [intake.body.fields]
    for name in set(_operator_names(intake.body.fields)):
        with suppress(NotFoundError):  # the check says so
            documents.append(intake.store.operators.get(intake.project, name).spec)
    named = set(FILE_ID.findall(json.dumps(documents, default=lambda _: None)))
    uploaded = sum(upload.size or 0 for upload in intake.body.uploads())
    return uploaded + intake.store.files.total_size(intake.project, sorted(named))


def _operator_names(value: object, field: str = "") -> Iterator[str]:
    """Wherever a request may have one. It has not been validated yet."""
    if isinstance(value, str) and field in ("operator", "operators"):
        yield value
    elif isinstance(value, list) and field in ("groups", "operators"):
        for item in value:
            yield from _operator_names(item, field)
    elif isinstance(value, dict) and field in ("", "collection", "groups"):
        for name, item in value.items():
            yield from _operator_names(item, name)

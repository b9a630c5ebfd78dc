"""Every error leaves as an RFC 9457 document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import IntegrityError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nullsight_core.schemas import InputError, explain
from nullsight_core.schemas.jobs import Problem
from nullsight_core.store import (
    OUTAGE,
    ConflictError,
    LostError,
    NotFoundError,
    QueueFullError,
    QuotaError,
    StorageError,
    StorageFullError,
)
from nullsight_core.store.database import cause_of, is_database_full
from nullsight_core.store.storage import is_disk_full

log = logging.getLogger(__name__)

PROBLEM = "application/problem+json"
NO_MEMORY = "the server has too little memory to check this request; send a smaller region or fewer frames"
# For each error, the first that matches: a status, a message unless it is the error's own, and seconds to wait.
_ANSWERS: dict[type[Exception], tuple[int, str | None, int | None]] = {
    InputError: (422, None, None),
    NotFoundError: (404, None, None),
    LostError: (410, None, None),
    ConflictError: (409, None, None),
    IntegrityError: (409, "another request changed the same files at the same moment; try again", None),
    ClientDisconnect: (400, "the upload was cut short", None),
    QueueFullError: (429, None, 10),
    QuotaError: (413, None, None),
    MemoryError: (413, NO_MEMORY, None),
    StorageFullError: (507, None, None),
    StorageError: (503, "the storage is out of reach; try again", 5),
    **dict.fromkeys(OUTAGE, (503, "the database is out of reach; try again", 1)),
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(document.model_dump_json(), status, headers, PROBLEM)


def refusal_for(error: Exception) -> HTTPException | None:
    """What to tell the client, unless the error is a fault in nullsight."""
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, RequestValidationError):
        return HTTPException(422, explain(error.errors()))
    if is_disk_full(error) or is_database_full(error):
        error = StorageFullError()
    for kind, (status, message, wait) in _ANSWERS.items():
        if isinstance(error, kind):
            if status >= 500:
                log.warning("a request failed: %s", cause_of(error))
            return HTTPException(status, message or str(error), {"Retry-After": str(wait)} if wait else None)
    return None


def handle_errors(app: FastAPI) -> None:
    for kind in (*_ANSWERS, HTTPException, RequestValidationError, OSError):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(Exception, _apologise)  # after which Starlette raises it again, into the log


async def _answer(_request: Request, error: Exception) -> Response:
    if refusal := refusal_for(error):
        return problem(refusal.status_code, refusal.detail, refusal.headers)
    raise error


async def _apologise(_request: Request, _error: Exception) -> Response:
    return problem(500, "the server met an unexpected error, which its log describes")

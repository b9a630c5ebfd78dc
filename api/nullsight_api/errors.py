"""Every error leaves as an RFC 9457 document."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import IntegrityError, OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nullsight_core.schemas import InputError, explain
from nullsight_core.schemas.jobs import Problem
from nullsight_core.store import ConflictError, NotFoundError

log = logging.getLogger(__name__)

PROBLEM = "application/problem+json"
# A status and a message for each error; no message means the error's own.
_ANSWERS: dict[type[Exception], tuple[int, str | None]] = {
    InputError: (422, None),
    NotFoundError: (404, None),
    ConflictError: (409, None),
    IntegrityError: (409, "another request changed the same files at the same moment; try again"),
    ClientDisconnect: (400, "the upload was cut short"),
    Exception: (500, "the server met an unexpected error, which its log describes"),
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(document.model_dump_json(), status, headers, PROBLEM)


def handle_errors(app: FastAPI) -> None:
    for kind in (*_ANSWERS, HTTPException, RequestValidationError, OperationalError):
        app.add_exception_handler(kind, _answer)


async def _answer(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(422, explain(error.errors()))
    if isinstance(error, OperationalError):
        log.warning("the database failed: %s", error.orig)
        return problem(503, "the database is out of reach; try again", {"Retry-After": "5"})
    status, message = next(answer for kind, answer in _ANSWERS.items() if isinstance(error, kind))
    return problem(status, message or str(error))

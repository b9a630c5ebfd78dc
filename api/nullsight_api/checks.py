"""A check is a function of an `Intake`. Run as a module, this is a process that runs the API's large ones."""

import gc
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle

from pydantic import BaseModel
from starlette.datastructures import UploadFile

from nullsight_api.bodies import Body
from nullsight_api.errors import refusal_for
from nullsight_core.children import die_first
from nullsight_core.logs import start_logging
from nullsight_core.settings import Settings, load_settings
from nullsight_core.store import Store


@dataclass(frozen=True)
class Intake:
    """All that a check is handed, in either process."""

    settings: Settings
    store: Store
    project: str
    body: Body
    idempotency_key: str | None


def send_order(pipe: Connection, pid: int, check: Callable[[Intake], BaseModel], intake: Intake) -> None:
    """JSON, and then the descriptor of each upload's temporary file."""
    fields, sides = intake.body.fields, intake.body.side_files
    mains = {name: value for name, value in fields.items() if isinstance(value, UploadFile)}
    order = {
        "check": [check.__module__, check.__name__],
        "project": intake.project,
        "idempotency_key": intake.idempotency_key,
        "fields": {name: value for name, value in fields.items() if name not in mains},
        "mains": [(field, upload.filename) for field, upload in mains.items()],
        "sides": [(field, upload.filename) for field, upload in sides],
    }
    pipe.send_bytes(json.dumps(order).encode())
    for _, upload in (*mains.items(), *sides):
        number = upload.file.fileno()
        upload.file.seek(0)  # which flushes it
        send_handle(pipe, number, pid)


def _obey(pipe: Connection, settings: Settings) -> dict[str, object]:
    order = json.loads(pipe.recv_bytes())
    module, function = order["check"]
    with ExitStack() as stack:

        def receive(field: str, filename: str | None) -> tuple[str, UploadFile]:
            return field, UploadFile(stack.enter_context(os.fdopen(recv_handle(pipe), "rb")), filename=filename)

        mains, sides = ([receive(*file) for file in order[name]] for name in ("mains", "sides"))
        body = Body(order["fields"] | dict(mains), sides)
        try:
            intake = Intake(settings, _open_store(settings), order["project"], body, order["idempotency_key"])
            return {"answer": getattr(import_module(module), function)(intake).model_dump(mode="json")}
        except Exception as error:
            if refusal := refusal_for(error):
                return {"refusal": [refusal.status_code, refusal.detail, refusal.headers]}
            raise


_open_store = cache(Store)  # by the first order, which can then be refused if the database is down


def _serve(pipe: Connection) -> None:
    """Until the API closes the pipe, or dies."""
    die_first()
    settings = load_settings()
    start_logging(settings)
    with suppress(EOFError, ConnectionError):
        while True:
            reply = _obey(pipe, settings)
            pipe.send_bytes(json.dumps(reply).encode())
            if "refusal" in reply:
                gc.collect()  # a traceback's frames may hold the arrays, in a cycle


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))

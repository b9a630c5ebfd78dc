"""The FastAPI app, and uvicorn around it."""

import gc
import os
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from nullsight_api import console
from nullsight_api.context import Parts, authenticate
from nullsight_api.dispatcher import Dispatcher
from nullsight_api.errors import PROBLEM, handle_errors
from nullsight_api.monitoring import Observed, create_registry
from nullsight_api.routes import analyses, files, health, jobs, models, operators, reconstructions, trainings, views
from nullsight_core.queue import Broker
from nullsight_core.schemas.jobs import (
    AnalysisRequest,
    OperatorRequest,
    Problem,
    ReconstructionRequest,
    TrainingRequest,
)
from nullsight_core.schemas.methods import OPTIONS
from nullsight_core.settings import Settings
from nullsight_core.store import Store

SHUTDOWN_GRACE = 3  # seconds for open requests; waiting ones would otherwise hold a stop for an hour
_SCHEMAS = "#/components/schemas/{model}"
_ERRORS: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "An error",
        "content": {PROBLEM: {"schema": {"$ref": _SCHEMAS.format(model="Problem")}}},
    }
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the models that routes read and write by hand, and the options of each method."""
        document = super().openapi()
        requests = (ReconstructionRequest, TrainingRequest, OperatorRequest, AnalysisRequest)
        bodies: list[type[BaseModel]] = [*requests, Problem, *OPTIONS.values()]
        _, schemas = models_json_schema([(model, "validation") for model in bodies], ref_template=_SCHEMAS)
        document["components"]["schemas"] |= schemas["$defs"]
        schemas["$defs"]["ReconstructionRequest"]["x-options"] = {
            method: {"$ref": _SCHEMAS.format(model=model.__name__)} for method, model in OPTIONS.items()
        }
        return document


def create_app(settings: Settings, store: Store) -> FastAPI:
    registry = create_registry(store)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        with closing(Broker(settings)) as broker:
            dispatcher = Dispatcher(store, broker)
            with dispatcher.running():
                yield {"parts": Parts(settings, store, broker, dispatcher), "registry": registry}

    # FastAPI's own pages would run a third party's scripts on the origin where the console keeps its key.
    pages: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    app = Api(title="nullsight", version=version("nullsight"), lifespan=lifespan, responses=_ERRORS, **pages)
    handle_errors(app)
    app.add_middleware(Observed, registry)
    app.include_router(health.router)
    app.include_router(console.router)
    # The operators come last, since their route takes any name, even one that ends in /models.
    for resource in (reconstructions, trainings, jobs, views, files, models, analyses, operators):
        app.include_router(resource.router, prefix="/v1", dependencies=[Depends(authenticate)])
    return app


def run_api(settings: Settings, store: Store, listener: socket.socket) -> None:
    """Answer on a bound socket until a signal says to stop."""
    if not os.environ.get("TMPDIR"):  # uploads wait there, and the system's own folder may be small, or in memory
        tempfile.tempdir = str(settings.folder("uploads"))
    config = uvicorn.Config(
        create_app(settings, store),
        log_config=None,
        access_log=False,
        lifespan="on",
        timeout_graceful_shutdown=SHUTDOWN_GRACE,
    )
    gc.freeze()  # or each full collection would go through all the libraries, while every request waits
    uvicorn.Server(config).run([listener])

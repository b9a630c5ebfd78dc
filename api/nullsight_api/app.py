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

from nullsight_api import console
from nullsight_api.checkers import Checkers
from nullsight_api.context import Parts, authenticate
from nullsight_api.dispatcher import Dispatcher
from nullsight_api.endings import Endings
from nullsight_api.errors import handle_errors
from nullsight_api.monitoring import Observed, create_registry
from nullsight_api.openapi import ERRORS, Api
from nullsight_api.routes import (
    analyses,
    files,
    health,
    jobs,
    models,
    operators,
    reconstructions,
    results,
    trainings,
    views,
)
from nullsight_core.queue import Broker
from nullsight_core.settings import Settings
from nullsight_core.store import Store

SHUTDOWN_GRACE = 3  # seconds for open requests; waiting ones would otherwise hold a stop for an hour


def create_app(settings: Settings, store: Store) -> FastAPI:
    registry = create_registry(store)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        with closing(Broker(settings)) as broker, closing(Checkers(settings)) as checkers:
            dispatcher, endings = Dispatcher(store, broker), Endings()
            with dispatcher.running(), endings.listening(settings):
                yield {"parts": Parts(settings, store, broker, dispatcher, checkers, endings), "registry": registry}

    # FastAPI's own pages would run a third party's scripts on the origin where the console keeps its key.
    pages: dict[str, Any] = {"docs_url": None, "redoc_url": None}
    app = Api(title="nullsight", version=version("nullsight"), lifespan=lifespan, responses=ERRORS, **pages)
    handle_errors(app)
    app.add_middleware(Observed, registry)
    app.include_router(health.router)
    app.include_router(console.router)
    # The operators come last, since their route takes any name, even one that ends in /models.
    for resource in (reconstructions, trainings, jobs, results, views, files, models, analyses, operators):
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

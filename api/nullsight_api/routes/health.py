"""Probes and metrics. They need no key, and say nothing about any project."""

import asyncio
import logging
from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from nullsight_api.context import Service
from nullsight_core.store import RECONSTRUCTION
from nullsight_core.store.database import cause_of

log = logging.getLogger(__name__)
router = APIRouter(tags=["health"])

PROBE_SECONDS = 5


class Readiness(BaseModel):
    status: Literal["ok"] = "ok"
    workers: dict[str, int]
    """How many are alive, by kind of job. Without any, jobs are still accepted, and wait."""


class Metrics(Response):
    media_type = CONTENT_TYPE_LATEST


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(service: Service) -> Readiness:
    """The database, the broker and the storage answer too; else 503, naming those that do not."""
    probes: dict[str, Callable[[], object]] = {
        "database": service.store.workers.count,
        "broker": lambda: service.broker.unread(RECONSTRUCTION),
        "storage": service.store.blobs.check,
    }
    asking = (asyncio.wait_for(asyncio.to_thread(probe), PROBE_SECONDS) for probe in probes.values())
    answers = dict(zip(probes, await asyncio.gather(*asking, return_exceptions=True), strict=True))
    if down := {name: answer for name, answer in answers.items() if isinstance(answer, Exception)}:
        for name, error in down.items():
            log.warning("the %s is out of reach: %s", name, cause_of(error) or "it does not answer")
        raise HTTPException(503, f"out of reach: {', '.join(down)}", {"Retry-After": "5"})
    return Readiness.model_validate({"workers": answers["database"]})


@router.get("/metrics", response_class=Metrics)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Metrics(generate_latest(request.state.registry))

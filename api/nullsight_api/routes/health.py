"""Probes. They need no key, and say nothing about any project."""

import logging
from collections.abc import Callable

from fastapi import APIRouter, HTTPException

from nullsight_api.context import Service
from nullsight_core.store import RECONSTRUCTION

log = logging.getLogger(__name__)
router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(service: Service) -> dict[str, str]:
    """The database, the broker and the storage answer too; else 503, naming those that do not."""
    probes: dict[str, Callable[[], object]] = {
        "database": service.store.leases.waiting_kinds,
        "broker": lambda: service.broker.unread(RECONSTRUCTION),
        "storage": service.store.blobs.check,
    }
    if down := [name for name, probe in probes.items() if not _answers(name, probe)]:
        raise HTTPException(503, f"out of reach: {', '.join(down)}")
    return {"status": "ok"}


def _answers(name: str, probe: Callable[[], object]) -> bool:
    try:
        probe()
    except Exception as error:
        log.warning("the %s is out of reach: %s", name, error)
        return False
    return True

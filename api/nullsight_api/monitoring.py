"""Prometheus metrics, and a line in the log for each request that is refused or changes something."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nullsight_core.schemas.jobs import JOB_ID, KINDS, Status
from nullsight_core.store import OUTAGE, Store

log = logging.getLogger(__name__)

_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 15, 120)
_METHODS = ("GET", "HEAD", "POST", "DELETE")


class StoreMetrics(Collector):
    """Read from the database, so every API tells the same, and workers need no port. They name no project."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = []
        with suppress(*OUTAGE):
            gauges = list(self._gauges())
        yield GaugeMetricFamily("nullsight_database_up", "Whether the database answered.", value=bool(gauges))
        yield from gauges

    def _gauges(self) -> Iterator[GaugeMetricFamily]:
        store, now = self._store, time.time()
        counts = {(status, kind): count for status, kind, count in store.jobs.census()}
        jobs = GaugeMetricFamily("nullsight_jobs", "Stored jobs.", labels=["status", "kind"])
        for labels in product(get_args(Status), KINDS):
            jobs.add_metric(labels, counts.get(labels, 0))
        yield jobs
        since = store.jobs.oldest_queued()
        waits = {kind: now - since.get(kind, now) for kind in KINDS}
        yield _by_kind("nullsight_queue_wait_seconds", "The age of the oldest queued job.", waits)
        yield _by_kind("nullsight_workers", "Workers that are alive.", store.workers.count())
        stored = sum(project.stored for project in store.projects.usage())
        yield GaugeMetricFamily("nullsight_stored_bytes", "Files, results and models.", value=stored)


def _by_kind(name: str, meaning: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=["kind"])
    for kind, value in values.items():
        gauge.add_metric([kind], value)
    return gauge


def create_registry(store: Store) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(StoreMetrics(store))
    ProcessCollector(registry=registry)
    return registry


class Observed:
    """Middleware. It records a route's pattern and never an address, which could hold anything."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "nullsight_request_seconds",
            "From a request's start to the start of its reply, with any wait that it asked for.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, answered = time.perf_counter(), False

        async def observe(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                self._record(scope, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            await self._app(scope, receive, observe)
        except Exception:
            if scope["type"] == "http" and not answered:
                self._record(scope, 500, time.perf_counter() - start)
            raise

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        if "route" in scope and scope["path"].startswith("/v1/"):  # newer FastAPIs leave out a router's prefix
            route = "/v1" + route.removeprefix("/v1")
        self._seconds.labels(method, route, status).observe(seconds)
        if method in ("POST", "DELETE") or (status >= 400 and status != 404):
            fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 3)}
            if project := scope["state"].get("project"):
                fields["project"] = project
            if JOB_ID.fullmatch(job := scope.get("path_params", {}).get("job_id", "")):
                fields["job"], route = job, route.replace("{job_id}", job)
            log.info("%s %s %d", method, route, status, extra=fields)

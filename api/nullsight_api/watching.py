"""Following a job without holding a thread. The database is the truth, so it is what gets asked."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Request

from nullsight_api.context import Parts
from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.store import OUTAGE, NotFoundError

# Unless the job's worker rings first, a pause is a share of the time waited so far, so long jobs cost little.
PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 0.02, 0.2
KEEP_ALIVE_SECONDS = 15  # proxies close a silent stream


async def _again(
    service: Parts, project: str, job: JobInfo, ending: asyncio.Event, waited: float, left: float
) -> JobInfo:
    with suppress(TimeoutError):
        await asyncio.wait_for(ending.wait(), min(max(PAUSE_SHARE * waited, SHORTEST_PAUSE), LONGEST_PAUSE, left))
    ending.clear()
    with suppress(*OUTAGE):  # the wait outlasts a restart of the database
        return await service.look_up(service.store.jobs.get, project, job.id)
    return job


async def wait_for_end(request: Request, service: Parts, project: str, job: JobInfo, seconds: float) -> JobInfo:
    """The job once it has ended, or as it stands after `seconds`."""
    start, ending = time.monotonic(), service.endings.of(job.id)
    while not job.ended and (waited := time.monotonic() - start) < seconds:
        if await request.is_disconnected():
            break
        job = await _again(service, project, job, ending, waited, seconds - waited)
    return job


async def events(service: Parts, project: str, job: JobInfo, seconds: float) -> AsyncIterator[str]:
    """Server-sent events that each hold the job: "progress" when it changes, and "end" last, if within `seconds`."""
    start, ending = time.monotonic(), service.endings.of(job.id)
    shown, shown_at = None, start
    with suppress(NotFoundError):  # deleted meanwhile
        while not job.ended:
            if job != shown or time.monotonic() - shown_at > KEEP_ALIVE_SECONDS:
                yield _event("progress", job)
                shown, shown_at = job, time.monotonic()
            if (waited := time.monotonic() - start) >= seconds:
                return
            job = await _again(service, project, job, ending, waited, seconds - waited)
        yield _event("end", job)


def _event(name: str, job: JobInfo) -> str:
    return f"event: {name}\ndata: {job.model_dump_json()}\n\n"

"""Following a job without holding a thread. The database is the truth, so it is what gets asked."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from fastapi import Request, Response

from nullsight_api.context import Parts
from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.store import OUTAGE, NotFoundError

# A pause is a share of the time waited so far: short jobs answer at once, and long ones cost little.
PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 0.003, 0.2
KEEP_ALIVE_SECONDS = 15  # proxies close a silent stream
SUBMITTED: dict[int | str, dict[str, Any]] = {
    200: {"description": "The job, which has ended"},
    202: {"model": JobInfo, "description": "The job, which has not ended yet"},
}


async def _again(service: Parts, project: str, job: JobInfo, waited: float, left: float) -> JobInfo:
    await asyncio.sleep(min(max(PAUSE_SHARE * waited, SHORTEST_PAUSE), LONGEST_PAUSE, left))
    with suppress(*OUTAGE):  # the wait outlasts a restart of the database
        return await service.look_up(service.store.jobs.get, project, job.id)
    return job


async def wait_for_end(request: Request, service: Parts, project: str, job: JobInfo, seconds: float) -> JobInfo:
    """The job once it has ended, or as it stands after `seconds`."""
    start = time.monotonic()
    while not job.ended and (waited := time.monotonic() - start) < seconds:
        if await request.is_disconnected():
            break
        job = await _again(service, project, job, waited, seconds - waited)
    return job


async def answer_submission(
    request: Request, response: Response, service: Parts, project: str, job: JobInfo, seconds: float
) -> JobInfo:
    job = await wait_for_end(request, service, project, job, seconds)
    response.status_code = 200 if job.ended else 202
    response.headers["Location"] = request.url_for("get_job", job_id=job.id).path
    return job


async def events(service: Parts, project: str, job: JobInfo, seconds: float) -> AsyncIterator[str]:
    """Server-sent events that each hold the job: "progress" when it changes, and "end" last, if within `seconds`."""
    start = time.monotonic()
    shown, shown_at = None, start
    with suppress(NotFoundError):  # deleted meanwhile
        while not job.ended:
            if job != shown or time.monotonic() - shown_at > KEEP_ALIVE_SECONDS:
                yield _event("progress", job)
                shown, shown_at = job, time.monotonic()
            if (waited := time.monotonic() - start) >= seconds:
                return
            job = await _again(service, project, job, waited, seconds - waited)
        yield _event("end", job)


def _event(name: str, job: JobInfo) -> str:
    return f"event: {name}\ndata: {job.model_dump_json()}\n\n"

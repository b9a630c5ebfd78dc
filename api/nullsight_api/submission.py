"""What submitting any kind of job takes."""

import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from nullsight_api.bodies import Body
from nullsight_api.checks import Intake
from nullsight_api.context import IdempotencyKey, Parts, Patience, Project, Service
from nullsight_api.intake import check_room, take_in
from nullsight_api.watching import wait_for_end
from nullsight_core.logs import log_job
from nullsight_core.schemas.jobs import JobInfo

log = logging.getLogger(__name__)

SUBMITTED: dict[int | str, dict[str, Any]] = {
    200: {"description": "The job, which has ended"},
    202: {"model": JobInfo, "description": "The job, which has not ended yet"},
}


@dataclass(frozen=True)
class Submission:
    request: Request
    response: Response
    service: Parts
    project: str
    patience: float
    idempotency_key: str | None

    async def queue(
        self, reading: Callable[[Request, int], AbstractAsyncContextManager[Body]], add: Callable[[Intake], JobInfo]
    ) -> JobInfo:
        """Read the body, have `add` check it and commit its job, and wait for as long as the client asks."""
        request, service, project = self.request, self.service, self.project
        await check_room(request, service, project, True, self.idempotency_key)
        async with reading(request, service.settings.max_upload) as body:
            job = await take_in(add, JobInfo, service, project, body, self.idempotency_key)
            if job.status == "queued":
                log_job(log, job.id, "is queued", project=project)
                service.dispatcher.announce(job.kind)
        job = await wait_for_end(request, service, project, job, self.patience)
        self.response.status_code = 200 if job.ended else 202
        self.response.headers["Location"] = request.url_for("get_job", job_id=job.id).path
        return job


async def _submission(
    request: Request,
    response: Response,
    service: Service,
    project: Project,
    patience: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Submission:
    return Submission(request, response, service, project, patience, idempotency_key)


Submitted = Annotated[Submission, Depends(_submission)]

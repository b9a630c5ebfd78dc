"""What routes are handed: the service's parts, the caller's project, and common parameters."""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, ParamSpec, TypeVar

from fastapi import Depends, Header, HTTPException, Request
from fastapi.security import HTTPBearer
from pydantic import Field

from nullsight_api.checkers import Checkers
from nullsight_api.dispatcher import Dispatcher
from nullsight_api.endings import Endings
from nullsight_core.queue import Broker
from nullsight_core.schemas import Strict
from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.settings import Settings
from nullsight_core.store import Store
from nullsight_core.store.keys import key_digest

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

LONGEST_WAIT = 3600.0
KEY_SECONDS = 0.5  # how long a revoked key may still work, against a query in every request
_LOOKUP_THREADS = 2  # more only fight over Python's lock, which makes the slowest answers slower


@dataclass(frozen=True)
class Parts:
    settings: Settings
    store: Store
    broker: Broker
    dispatcher: Dispatcher
    checkers: Checkers
    endings: Endings
    lookups: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(_LOOKUP_THREADS, "lookup"))
    known_keys: dict[str, tuple[str, float]] = field(default_factory=dict)
    """By a key's hash: its project, and when to ask again."""

    async def look_up(
        self, query: Callable[Arguments, Answer], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Answer:
        """Run a short read of the database in turn, where no upload or download can hold it up."""
        return await asyncio.get_running_loop().run_in_executor(self.lookups, partial(query, *args, **kwargs))


# A dependency that does no I/O is async, which spares it a trip to the thread pool.
async def _parts(request: Request) -> Parts:
    return request.state.parts


Service = Annotated[Parts, Depends(_parts)]


class Authenticate(HTTPBearer):
    async def __call__(self, request: Request) -> str:  # type: ignore[override]
        """The project whose key the request carries."""
        credentials, service = await super().__call__(request), await _parts(request)
        if credentials is None:
            detail = "send a key as 'Authorization: Bearer KEY'; `nullsight keys create` makes one"
        elif project := await _project_of(service, credentials.credentials):
            request.state.project = project  # for the log
            return project
        else:
            detail = "this server does not know that key, or it was revoked"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


authenticate = Authenticate(scheme_name="key", auto_error=False)


async def _project_of(service: Parts, key: str) -> str | None:
    digest, now = key_digest(key), time.monotonic()
    known, until = service.known_keys.get(digest, (None, 0))
    if now < until:
        return known
    if project := await service.look_up(service.store.keys.project_of, key):
        service.known_keys[digest] = project, now + KEY_SECONDS
    return project


async def _patience(
    prefer: Annotated[str, Header(description="`wait=N` holds the reply until the job ends, or N seconds.")] = "",
) -> float:
    """RFC 7240 has a server ignore the preferences that it does not understand."""
    match = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(match[1]), LONGEST_WAIT) if match else 0


Project = Annotated[str, Depends(authenticate)]
Patience = Annotated[float, Depends(_patience)]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]


async def find_job(service: Service, project: Project, job_id: str) -> JobInfo:
    return await service.look_up(service.store.jobs.get, project, job_id)


Job = Annotated[JobInfo, Depends(find_job)]


class Paging(Strict):
    limit: int = Field(50, ge=1, le=1000)
    cursor: int | None = Field(None, ge=0, lt=2**63)
    """The `next` of the page before."""

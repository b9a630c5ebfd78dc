"""What routes are handed: the service's parts, the caller's project, and common parameters."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field

from nullsight_api.dispatcher import Dispatcher
from nullsight_core.queue import Broker
from nullsight_core.schemas import Strict
from nullsight_core.settings import Settings
from nullsight_core.store import Store

LONGEST_WAIT = 3600.0


@dataclass(frozen=True)
class Parts:
    settings: Settings
    store: Store
    broker: Broker
    dispatcher: Dispatcher


# A dependency that does no I/O is async, which spares it a trip to the thread pool.
async def _parts(request: Request) -> Parts:
    return request.state.parts


Service = Annotated[Parts, Depends(_parts)]


def authenticate(
    service: Service,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    if credentials is None:
        detail = "send a key as 'Authorization: Bearer KEY'; `nullsight keys create` makes one"
    elif project := service.store.keys.project_of(credentials.credentials):
        return project
    else:
        detail = "this server does not know that key"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _patience(
    prefer: Annotated[str, Header(description="`wait=N` holds the reply until the job ends, or N seconds.")] = "",
) -> float:
    """RFC 7240 has a server ignore the preferences that it does not understand."""
    match = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(match[1]), LONGEST_WAIT) if match else 0


Project = Annotated[str, Depends(authenticate)]
Patience = Annotated[float, Depends(_patience)]
IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]


class Paging(Strict):
    limit: int = Field(50, ge=1, le=1000)
    cursor: int | None = Field(None, ge=0, lt=2**63)
    """The `next` of the page before."""

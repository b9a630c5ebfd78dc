"""What the supervisor and its executor say to each other: JSON over a pipe, never a pickle."""

from multiprocessing.connection import Connection
from typing import Any, Literal

from pydantic import BaseModel

from nullsight_core.schemas import Progress
from nullsight_core.schemas.jobs import Failure
from nullsight_core.store import Claim, NewModel


class Message(BaseModel):
    """An executor is "ready" once. It answers "run" with any number of "progress", then one "ended"."""

    kind: Literal["ready", "run", "stop", "progress", "ended"]
    claim: Claim | None = None
    progress: Progress | None = None
    report: dict[str, Any] | None = None
    size: int = 0
    """Bytes in the result that `report` describes."""
    model: NewModel | None = None
    failure: Failure | None = None
    """An "ended" with no report, model or failure was stopped."""
    outage: str | None = None
    """Why it stopped, if the storage failed it."""


def send(pipe: Connection, message: Message) -> None:
    pipe.send_bytes(message.model_dump_json().encode())


def receive(pipe: Connection) -> Message:
    return Message.model_validate_json(pipe.recv_bytes())

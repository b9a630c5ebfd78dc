"""The long-lived process that owns the device. It never touches the database, so it can be killed freely."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import torch

from nullsight_core.problem import resolve
from nullsight_core.schemas import InputError, Progress, parse_operator, validating
from nullsight_core.schemas.jobs import Failure, ReconstructionRequest
from nullsight_core.settings import Settings, load_settings
from nullsight_core.store import Blobs, Claim
from nullsight_solvers import Cancelled, SolverError, default_device, reconstruct
from nullsight_worker.protocol import Message, receive, send

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.05  # more often would only be thrown away by the supervisor


class Executor:
    def __init__(self, pipe: Connection, settings: Settings) -> None:
        self._pipe = pipe
        self._blobs = Blobs(settings)
        self._time_limit = settings.time_limit
        # Allocating now makes a bad device fail the worker, not each job in turn.
        self._device = torch.zeros(1, device=settings.device or default_device()).device

    def serve(self) -> None:
        """Run jobs until the supervisor closes the pipe, or dies."""
        with suppress(EOFError, ConnectionError):
            send(self._pipe, Message(kind="ready"))
            while True:
                if claim := receive(self._pipe).claim:  # a "stop" here came after its job had ended
                    send(self._pipe, self._attempt(claim))

    def _attempt(self, claim: Claim) -> Message:
        try:
            return self._run(claim)
        except Cancelled:
            return Message(kind="ended")
        except ConnectionError:
            raise
        except InputError as error:
            failure = Failure(code="invalid_input", message=str(error))
        except SolverError as error:
            failure = Failure(code="diverged", message=str(error))
        except Exception as error:
            log.exception("%s met an unexpected error", claim.id)
            failure = Failure(code="internal", message=f"{type(error).__name__}: {error}")
        return Message(kind="ended", failure=failure)

    def _run(self, claim: Claim) -> Message:
        with validating():
            request = ReconstructionRequest.model_validate(claim.request)
        read = self._blobs.read_file
        result = reconstruct(
            read(request.measurement),
            resolve(parse_operator(request.operator), read),
            request.recipe(),
            reference=read(request.reference) if request.reference else None,
            device=self._device,
            on_progress=self._reporter(),
            cancelled=self._pipe.poll,  # only a "stop" or the pipe's end can arrive during a job
            time_limit=self._time_limit,
        )
        self._blobs.write_result(claim.id, claim.attempt, result)
        return Message(kind="ended", report=result.report.model_dump(mode="json"))

    def _reporter(self) -> Callable[[Progress], None]:
        due = 0.0

        def report(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + PROGRESS_SECONDS
                send(self._pipe, Message(kind="progress", progress=progress))

        return report


if __name__ == "__main__":
    Executor(Connection(int(sys.argv[1])), load_settings()).serve()

"""A job on the server."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from nullsight.errors import JobError, RequestError, WaitTimeoutError
from nullsight.notebook import progress_bar
from nullsight.result import Result
from nullsight.transport import Transport, route
from nullsight_core.schemas import Progress
from nullsight_core.schemas.jobs import TRAINING, Failure, JobInfo, ModelInfo, Status

DEFAULT_TIMEOUT = 24 * 3600.0  # longer than the server lets a job run, with time in the queue
LONGEST_POLL = 30.0  # proxies end a longer silence


class BaseJob:
    """`info` is what the server last said; `refresh`, `wait` and `cancel` ask again."""

    def __init__(self, transport: Transport, info: JobInfo) -> None:
        self._transport = transport
        self.info = info

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.status}>"

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def status(self) -> Status:
        return self.info.status

    def refresh(self) -> Self:
        self.info = self._transport.ask(JobInfo, "GET", route("jobs", self.id))
        return self

    def wait(
        self, timeout: float | None = DEFAULT_TIMEOUT, on_progress: Callable[[Progress], None] | None = None
    ) -> Self:
        """Return when the job has ended in any way, or raise `WaitTimeoutError` after `timeout` seconds.

        In a notebook it shows a progress bar, unless `on_progress` is given.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        bar = None if on_progress else progress_bar(self.info)
        shown = None
        while not self.info.ended:
            for info in self._news(deadline, streamed=bool(on_progress or bar)):
                self.info = info
                if bar:
                    bar(info)
                if on_progress and info.progress and info.progress != shown:
                    on_progress(shown := info.progress)
                if time.monotonic() >= deadline:
                    break
            if not self.info.ended and time.monotonic() >= deadline:
                raise WaitTimeoutError(f"{self.id} is still {self.status} after {timeout:g} s", self.id)
        return self

    def cancel(self, timeout: float = math.inf) -> Self:
        """Stop the job. One that has already ended stays as it is. `timeout` cuts the retries short."""
        self.info = self._transport.ask(JobInfo, "POST", route("jobs", self.id, "cancel"), patience=timeout)
        return self

    def delete(self) -> None:
        """Remove the job from the server, with its result and the files that came with it. Its model stays."""
        self._transport.send("DELETE", route("jobs", self.id))

    def _news(self, deadline: float, streamed: bool) -> Iterator[JobInfo]:
        """One turn of a wait: the job at each change, or else only at the turn's end."""
        left = max(0.001, deadline - time.monotonic())
        seconds = min(LONGEST_POLL, left)
        turn: dict[str, Any] = {
            "headers": {"Prefer": f"wait={seconds:.3f}"},
            "timeout": seconds + LONGEST_POLL,
            "patience": left,
        }
        try:
            if streamed:
                yield from self._transport.events(JobInfo, route("jobs", self.id, "events"), **turn)
            else:
                yield self._transport.ask(JobInfo, "GET", route("jobs", self.id), **turn)
        except RequestError as error:
            if error.is_passing and time.monotonic() + (error.retry_after or 0) >= deadline:
                raise WaitTimeoutError(f"the wait for {self.id} ran out: {error}", self.id) from error
            raise

    def _succeed(self, timeout: float | None, on_progress: Callable[[Progress], None] | None) -> None:
        if self.wait(timeout, on_progress).status != "succeeded":
            failure = self.info.error or Failure(code=self.status, message=f"{self.id} was {self.status}")
            raise JobError(failure.message, self.id, failure.code)


class Job(BaseJob):
    """A reconstruction."""

    def result(
        self,
        timeout: float | None = DEFAULT_TIMEOUT,
        on_progress: Callable[[Progress], None] | None = None,
        *,
        lazy: bool = False,
    ) -> Result:
        """Wait, then fetch the result, or raise `JobError`. With `lazy`, the image comes only if it is read."""
        self._succeed(timeout, on_progress)
        return Result(self._transport, self.id, lazy)


class TrainingJob(BaseJob):
    """A training. Its progress holds the loss curve."""

    def result(
        self, timeout: float | None = DEFAULT_TIMEOUT, on_progress: Callable[[Progress], None] | None = None
    ) -> ModelInfo:
        """Wait, then fetch the stored model's record, or raise `JobError`."""
        self._succeed(timeout, on_progress)
        return self._transport.ask(ModelInfo, "GET", route("models", str(self.info.model)))


def job_of(transport: Transport, info: JobInfo) -> Job | TrainingJob:
    return TrainingJob(transport, info) if info.kind == TRAINING else Job(transport, info)

"""A job on the server, and its result."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from nullsight.errors import JobError, RequestError, WaitTimeoutError
from nullsight.notebook import progress_bar, result_html
from nullsight.transport import Transport, route
from nullsight_core.schemas import Array, Progress, Report
from nullsight_core.schemas.jobs import TRAINING, Failure, JobInfo, ModelInfo, Part, Status

DEFAULT_TIMEOUT = 24 * 3600.0  # longer than the server lets a job run, with time in the queue
LONGEST_POLL = 30.0  # proxies end a longer silence

Made = TypeVar("Made")


class Result:
    """`image` and `report` are here. The other arrays are downloaded when they are first read."""

    def __init__(self, transport: Transport, job_id: str) -> None:
        self._transport = transport
        self.job_id = job_id
        self.report = transport.ask(Report, "GET", route("jobs", job_id, "report"))
        self.image = self._array("result")

    def __repr__(self) -> str:
        return f"<Result of {self.job_id}: {self.report.method}, {self.image.shape} {self.report.axes}>"

    def _repr_html_(self) -> str:
        """What a notebook shows. The scores are here already, so they need no server."""
        try:
            figure = self._transport.send("GET", route("jobs", self.job_id, "figure.png"), patience=0)
        except RequestError:
            figure = None
        return result_html(self.report, figure)

    @cached_property
    def range_part(self) -> Array:
        """The part of `image` that the operator sees."""
        return self._array("result", part="range")

    @cached_property
    def kernel_part(self) -> Array:
        """The part of `image` that comes from the prior alone."""
        return self._array("result", part="kernel")

    @cached_property
    def atoms(self) -> Array | None:
        """What the method learned, as (atom, channel, *spatial), if anything."""
        try:
            return self._array("atoms")
        except RequestError as error:
            if error.status != 404:
                raise
        self._transport.send("GET", route("jobs", self.job_id))  # raises if it is the job that is gone
        return None

    def save(self, path: str | os.PathLike[str], part: Part = "full") -> None:
        """Write the image in the format that the extension names."""
        target = Path(path)
        wanted = {"format": target.name.partition(".")[2], "part": part}
        self._transport.download(route("jobs", self.job_id, "result"), target, params=wanted)

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG of the images and their spectra."""
        self._transport.download(route("jobs", self.job_id, "figure.png"), Path(path))

    def _array(self, name: str, **params: str) -> Array:
        content = self._transport.send("GET", route("jobs", self.job_id, name), params=params)
        return np.load(BytesIO(content), allow_pickle=False)


class BaseJob(ABC, Generic[Made]):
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

    def result(
        self, timeout: float | None = DEFAULT_TIMEOUT, on_progress: Callable[[Progress], None] | None = None
    ) -> Made:
        """Wait, then fetch the result, or raise `JobError` with the reason that there is none."""
        if self.wait(timeout, on_progress).status != "succeeded":
            failure = self.info.error or Failure(code=self.status, message=f"{self.id} was {self.status}")
            raise JobError(failure.message, self.id, failure.code)
        return self._fetch()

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

    @abstractmethod
    def _fetch(self) -> Made: ...


class Job(BaseJob[Result]):
    """A reconstruction."""

    def _fetch(self) -> Result:
        return Result(self._transport, self.id)


class TrainingJob(BaseJob[ModelInfo]):
    """A training. Its result is the stored model's record, and its progress holds the loss curve."""

    def _fetch(self) -> ModelInfo:
        return self._transport.ask(ModelInfo, "GET", route("models", str(self.info.model)))


def job_of(transport: Transport, info: JobInfo) -> Job | TrainingJob:
    return TrainingJob(transport, info) if info.kind == TRAINING else Job(transport, info)

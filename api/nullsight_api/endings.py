"""Waking the requests that wait for a job, as soon as its worker rings."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakValueDictionary

from nullsight_core.bell import open_bell, read_rings
from nullsight_core.settings import Settings


class Endings:
    def __init__(self) -> None:
        self._events: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def of(self, job_id: str) -> asyncio.Event:
        """It is set when the job may have ended, for as long as the caller keeps it."""
        return self._events.setdefault(job_id, asyncio.Event())

    @contextmanager
    def listening(self, settings: Settings) -> Iterator[None]:
        with ExitStack() as stack:
            if (bell := open_bell(settings)) is not None:
                loop = asyncio.get_running_loop()
                stack.callback(os.close, bell)
                loop.add_reader(bell, self._hear, bell)
                stack.callback(loop.remove_reader, bell)
            yield

    def _hear(self, bell: int) -> None:
        for job_id in read_rings(bell):
            if event := self._events.get(job_id):
                event.set()

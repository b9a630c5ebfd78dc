"""The thread that wakes workers, so that no request waits for the broker, and the reconciler."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from nullsight_core.queue import Broker
from nullsight_core.store import Store

log = logging.getLogger(__name__)

RECONCILE_SECONDS = 1.0  # how long a job waits when its message is lost


class Dispatcher:
    """Every step is safe to repeat, so any number of APIs may each run one."""

    def __init__(self, store: Store, broker: Broker) -> None:
        self._store = store
        self._broker = broker
        self._wanted: SimpleQueue[str | None] = SimpleQueue()
        self._complaint: str | None = None

    def announce(self, kind: str) -> None:
        """Wake a worker for a job that has been committed."""
        self._wanted.put(kind)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._wanted.put(None)
            thread.join(RECONCILE_SECONDS)

    def _run(self) -> None:
        due = 0.0
        while True:
            if time.monotonic() >= due:
                with self._surviving():
                    self._reconcile()
                due = time.monotonic() + RECONCILE_SECONDS
            with suppress(Empty):
                kind = self._wanted.get(timeout=max(0, due - time.monotonic()))
                if kind is None:
                    return
                with self._surviving():
                    self._broker.wake(kind)

    def _reconcile(self) -> None:
        for job_id in self._store.leases.requeue_expired():
            log.warning("%s lost its worker and is queued again", job_id)
        for kind in self._store.leases.waiting_kinds():
            if not self._broker.unread(kind):  # or messages would pile up while no worker runs
                self._broker.wake(kind)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """An outage is logged once, and the next reconciliation makes up for what it lost."""
        try:
            yield
        except Exception as error:
            if str(error) != self._complaint:
                log.warning("cannot dispatch jobs: %s", error)
            self._complaint = str(error)
        else:
            self._complaint = None

"""The thread that wakes workers, so that no request waits for the broker, and the reconciler."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from nullsight_core.logs import log_job
from nullsight_core.queue import Broker
from nullsight_core.store import OUTAGE, Store
from nullsight_core.store.database import cause_of

log = logging.getLogger(__name__)

RECONCILE_SECONDS = 1.0  # how long a job waits when its message is lost
RECOVERY_SECONDS = 2.0  # for workers to renew their leases, once a database that was down has returned
BACKLOG = 64  # unread messages; a worker that wakes takes every job, so more would only pile up


class Dispatcher:
    """Every step is safe to repeat, so any number of APIs may each run one."""

    def __init__(self, store: Store, broker: Broker) -> None:
        self._store = store
        self._broker = broker
        self._wanted: SimpleQueue[str | None] = SimpleQueue()
        self._complaints: dict[str, str] = {}
        self._unread: Counter[str] = Counter()
        self._marked = False
        self._database_since: float | None = None

    def announce(self, kind: str) -> None:
        """Wake a worker for a job that has been committed."""
        self._wanted.put(kind)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._mark()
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
                self._mark()
                with self._surviving("reconcile jobs"):
                    self._reconcile()
                due = time.monotonic() + RECONCILE_SECONDS
            with suppress(Empty):
                kind = self._wanted.get(timeout=max(0, due - time.monotonic()))
                if kind is None:
                    return
                with self._surviving("wake a worker"):
                    self._wake(kind)

    def _mark(self) -> None:
        """Workers take jobs only once they see this mark, which shows that they share the API's storage."""
        if not self._marked:
            with self._surviving("use the storage"):
                self._store.adopt_storage()
                self._marked = True

    def _wake(self, kind: str) -> None:
        if self._unread[kind] >= BACKLOG:  # an upper bound until now
            self._unread[kind] = self._broker.unread(kind)
        if self._unread[kind] < BACKLOG:
            self._broker.wake(kind)
            self._unread[kind] += 1

    def _reconcile(self) -> None:
        try:
            if self._database_since and time.monotonic() - self._database_since >= RECOVERY_SECONDS:
                for job_id in self._store.leases.requeue_expired():
                    log_job(log, job_id, "lost its worker and is queued again", logging.WARNING)
            kinds = self._store.leases.waiting_kinds()
        except OUTAGE:
            self._database_since = None
            raise
        self._database_since = self._database_since or time.monotonic()
        for kind in kinds:
            if not self._broker.unread(kind):
                self._broker.wake(kind)

    @contextmanager
    def _surviving(self, step: str) -> Iterator[None]:
        """An outage is logged once, and the next reconciliation makes up for what it lost."""
        try:
            yield
        except Exception as error:
            if cause_of(error) != self._complaints.get(step):
                log.warning("cannot %s: %s", step, cause_of(error))
            self._complaints[step] = cause_of(error)
        else:
            self._complaints.pop(step, None)

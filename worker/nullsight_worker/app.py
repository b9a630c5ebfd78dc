"""The Celery worker. Its one task drains the queue."""

import os
import secrets
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from nullsight_core.queue import WAKE, create_celery
from nullsight_core.settings import Settings
from nullsight_core.store import OUTAGE, Store
from nullsight_core.store.workers import REPORT_SECONDS
from nullsight_worker.devices import Slot
from nullsight_worker.supervisor import Supervisor

IDLE_BEAT_SECONDS = 5


def run_worker(settings: Settings, store: Store, slot: Slot) -> int:
    """Run jobs of one kind until a signal says to stop, and return the exit status."""
    name = f"{os.getpid()}-{secrets.token_hex(4)}@{socket.gethostname()}"  # containers repeat process ids
    with closing(Supervisor(store, settings, slot)) as supervisor, _reporting(store, name, slot.kind):
        app = create_celery(settings, slot.kind)
        # It warns root of pickled messages, which are refused, and names an option that this command lacks.
        warnings.filterwarnings("ignore", category=SecurityWarning)
        # The command has set up logging; a receiver of this signal keeps Celery from doing it again.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        signals.worker_shutting_down.connect(lambda **_: supervisor.stop(), weak=False)

        def wake() -> None:
            supervisor.drain()

        def start_beating(sender: Any, **_: object) -> None:
            supervisor.idle()
            sender.timer.call_repeatedly(IDLE_BEAT_SECONDS, supervisor.idle)

        app.task(wake, name=WAKE)
        signals.worker_ready.connect(start_beating, weak=False)
        # Remote control stays on: without it, a job that ends while Redis is down leaves the worker deaf.
        worker = app.Worker(
            hostname=name,
            queues=[slot.kind],
            pool="solo",
            concurrency=1,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        worker.start()
        return worker.exitcode or 0


@contextmanager
def _reporting(store: Store, name: str, kind: str) -> Iterator[None]:
    """Tell the database that this worker is alive. It has a thread, since Celery's timer stands still in a job."""
    done = threading.Event()

    def report() -> None:
        while not done.is_set():
            with suppress(*OUTAGE):
                store.workers.report(name, kind)
            done.wait(REPORT_SECONDS)
        with suppress(*OUTAGE):
            store.workers.leave(name)

    thread = threading.Thread(target=report, name="reporter", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(REPORT_SECONDS)

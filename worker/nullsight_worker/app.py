"""The Celery worker. Its one task drains the queue."""

import os
import socket
from contextlib import closing
from typing import Any

from celery import signals

from nullsight_core.queue import WAKE, create_celery
from nullsight_core.settings import Settings
from nullsight_core.store import Store
from nullsight_worker.supervisor import Supervisor

IDLE_BEAT_SECONDS = 5


def run_worker(settings: Settings, store: Store, kind: str) -> int:
    """Run jobs of one kind until a signal says to stop, and return the exit status."""
    with closing(Supervisor(store, settings, kind)) as supervisor:
        app = create_celery(settings, kind)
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
            hostname=f"{os.getpid()}@{socket.gethostname()}",
            queues=[kind],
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

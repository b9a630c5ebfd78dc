"""Workers that live exactly as long as the process that starts them, for `nullsight serve` and `worker`."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from nullsight_core.settings import Settings, load_settings, start_logging
from nullsight_core.store import Store
from nullsight_worker.app import run_worker
from nullsight_worker.process import start_module

log = logging.getLogger(__name__)

RESTART_SECONDS = 1.0
EXIT_GRACE = 15.0


@contextmanager
def local_workers(settings: Settings, kinds: Sequence[str]) -> Iterator[None]:
    """Keep a worker running for each of `kinds` during the block."""
    done = threading.Event()
    keepers = [threading.Thread(target=_keep_one, args=(settings, kind, done)) for kind in kinds]
    try:
        for keeper in keepers:
            keeper.start()
        yield
    finally:
        done.set()
        for keeper in keepers:
            keeper.join()


def _keep_one(settings: Settings, kind: str, done: threading.Event) -> None:
    while not done.is_set():
        with start_module("nullsight_worker.local", settings, kind, stdin=subprocess.PIPE) as worker:
            log.info("%s worker %d started", kind, worker.pid)
            while not done.wait(RESTART_SECONDS) and worker.poll() is None:
                pass
            with suppress(subprocess.TimeoutExpired):
                worker.communicate(timeout=EXIT_GRACE)  # closes its input, which asks it to stop
            worker.kill()


def _stop_when_input_ends() -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _work(kind: str) -> int:
    start_logging()
    threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    settings = load_settings()
    with closing(Store(settings)) as store:
        return run_worker(settings, store, kind)


if __name__ == "__main__":
    sys.exit(_work(sys.argv[1]))

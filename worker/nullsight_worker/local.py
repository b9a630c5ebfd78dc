"""Workers that live exactly as long as the process that starts them, for `nullsight serve` and `worker`."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from nullsight_core.children import start_module
from nullsight_core.logs import start_logging
from nullsight_core.settings import Settings, load_settings
from nullsight_core.store import Store
from nullsight_worker.app import run_worker
from nullsight_worker.devices import Slot

log = logging.getLogger(__name__)

RESTART_SECONDS = 1.0
EXIT_GRACE = 15.0


@contextmanager
def local_workers(settings: Settings, slots: Sequence[Slot]) -> Iterator[None]:
    """Keep a worker running for each of `slots` during the block."""
    done = threading.Event()
    keepers = [threading.Thread(target=_keep_one, args=(settings, slot, done)) for slot in slots]
    try:
        for keeper in keepers:
            keeper.start()
        yield
    finally:
        done.set()
        for keeper in keepers:
            keeper.join()


def _keep_one(settings: Settings, slot: Slot, done: threading.Event) -> None:
    while not done.is_set():
        with start_module("nullsight_worker.local", settings, *map(str, slot), stdin=subprocess.PIPE) as worker:
            log.info("%s worker %d started", slot.kind, worker.pid)
            while not done.wait(RESTART_SECONDS) and worker.poll() is None:
                pass
            with suppress(subprocess.TimeoutExpired):
                worker.communicate(timeout=EXIT_GRACE)  # closes its input, which asks it to stop
            worker.kill()


def _stop_when_input_ends() -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _work(kind: str, device: str, share: str) -> int:
    threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    settings = load_settings()
    start_logging(settings)
    with closing(Store(settings)) as store:
        return run_worker(settings, store, Slot(kind, device, float(share)))


if __name__ == "__main__":
    sys.exit(_work(*sys.argv[1:]))

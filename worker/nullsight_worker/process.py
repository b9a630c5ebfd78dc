"""The supervisor's handle on its executor."""

import signal
import subprocess
import time
from contextlib import suppress

from nullsight_core.children import start_connected
from nullsight_core.settings import Settings
from nullsight_worker.devices import Slot
from nullsight_worker.protocol import Message, receive, send

# A longer step is killed, at the price of a cold start. With a beat, it keeps a cancel under a second.
STOP_GRACE = 0.5
_EXIT_SECONDS = 10  # a process that hangs in a GPU's driver may never end


class ExecutorDiedError(Exception):
    """The message says how it died."""


class ExecutorProcess:
    """Starts an executor, and returns when it can take a job."""

    def __init__(self, settings: Settings, slot: Slot) -> None:
        self._process, self._pipe = start_connected("nullsight_worker.executor", settings, slot.device, str(slot.share))
        self.receive(timeout=None)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return not self._pipe.closed and self._process.poll() is None

    def send(self, message: Message) -> None:
        with suppress(ConnectionError):  # the next `receive` reports the death
            send(self._pipe, message)

    def receive(self, timeout: float | None) -> Message | None:
        try:
            return receive(self._pipe) if self._pipe.poll(timeout) else None
        except (EOFError, OSError):
            code = self._process.wait()
            raise ExecutorDiedError(signal.strsignal(-code) if code < 0 else f"exit status {code}") from None

    def stop_job(self) -> None:
        """Return once the job has stopped, by request or by force."""
        self.send(Message(kind="stop"))
        deadline = time.monotonic() + STOP_GRACE
        with suppress(ExecutorDiedError):
            while (left := deadline - time.monotonic()) > 0:
                if (message := self.receive(left)) and message.kind == "ended":
                    return
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._pipe.close()

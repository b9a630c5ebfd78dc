"""Child processes: the supervisor's handle on its executor, and how any child is started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from nullsight_core.settings import Settings
from nullsight_worker.protocol import Message, receive, send

STOP_GRACE = 2.0  # a stuck step is killed after this long, at the price of a cold start


def start_module(module: str, settings: Settings, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module on the same data, in its own session so that Ctrl-C reaches only the parent."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],  # -P: a user's torch.py shadows nothing
        env=os.environ | {"NULLSIGHT_DATA": str(settings.folder())},
        start_new_session=True,
        **options,
    )


class ExecutorDiedError(Exception):
    """The message says how it died."""


class ExecutorProcess:
    """Starts an executor, and returns when it can take a job."""

    def __init__(self, settings: Settings) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            number = theirs.fileno()
            self._process = start_module(
                "nullsight_worker.executor",
                settings,
                str(number),
                pass_fds=[number],
                stdin=subprocess.DEVNULL,
            )
        self.receive(timeout=None)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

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
        self._process.wait()
        self._pipe.close()

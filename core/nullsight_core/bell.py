"""A named pipe on which a worker tells an API with the same data folder that a job has ended.

It only spares a wait for the API's next look at the database, so a ring may be lost, or reach another API.
"""

import os
from contextlib import suppress

from nullsight_core.settings import Settings

_NAME = "bell"
_CAPACITY = 2**16  # of a pipe, so that a read ends with a whole id


def ring(settings: Settings, job_id: str) -> None:
    with suppress(OSError):  # no API listens here
        pipe = os.open(settings.folder("broker") / _NAME, os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, f"{job_id}\n".encode())
        finally:
            os.close(pipe)


def open_bell(settings: Settings) -> int | None:
    """A descriptor that never blocks, or None if the file system has no named pipes."""
    with suppress(OSError):
        path = settings.folder("broker") / _NAME
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        if path.is_fifo():
            return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, or each ring would end the stream
    return None


def read_rings(bell: int) -> list[str]:
    """The ids of the jobs that were rung for since the last call."""
    with suppress(BlockingIOError):
        return os.read(bell, _CAPACITY).decode(errors="replace").split()
    return []

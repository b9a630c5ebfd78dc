"""The server's child processes."""

import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from nullsight_core.settings import Settings


def start_module(module: str, settings: Settings, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module with the same settings, in its own session so that Ctrl-C reaches only the parent."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],  # -P: a user's torch.py shadows nothing
        env=settings.for_child(),
        start_new_session=True,
        **options,
    )


def start_connected(
    module: str, settings: Settings, *arguments: str, **options: Any
) -> tuple[subprocess.Popen[bytes], Connection]:
    """The same, with a pipe. The child's first argument is the descriptor of its end."""
    ours, theirs = Pipe()
    with theirs:
        number = theirs.fileno()
        options |= {"pass_fds": [number], "stdin": subprocess.DEVNULL}
        return start_module(module, settings, str(number), *arguments, **options), ours


def die_first() -> None:
    """When memory runs out, have Linux kill this process, whose parent can then say what happened."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

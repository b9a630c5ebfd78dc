"""Whether a watched folder loses or repeats a file: python benchmarks/watched_folder.py

Files are written slowly, several at a time. A third of the way through, the watcher is killed with SIGKILL and
started again. At two thirds the server and its workers are. Each file must end as one job and one result of its own.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from io import BytesIO
from pathlib import Path

import click
import numpy as np

from nullsight import Client, Identity, Noise

WRITERS, PIECES, PAUSE = 4, 5, 0.2  # each file takes a second to write
SETTLE, OUTAGE = 2, 3  # seconds


class Process:
    """A nullsight command with its children."""

    def __init__(self, arguments: list[str], environment: dict[str, str], log: Path) -> None:
        self._command, self._environment, self._log = [sys.executable, "-m", "nullsight", *arguments], environment, log
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._popen = subprocess.Popen(
                self._command, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )

    def close(self) -> None:
        os.killpg(self._popen.pid, signal.SIGKILL)
        self._popen.wait()


def picture(number: int) -> np.ndarray:
    return np.random.default_rng(number).random((32, 32), np.float32)


def encoded(number: int) -> bytes:
    stream = BytesIO()
    np.save(stream, picture(number))
    return stream.getvalue()


def write_slowly(path: Path, content: bytes) -> None:
    with path.open("wb", buffering=0) as stream:
        for piece in np.array_split(np.frombuffer(content, np.uint8), PIECES):
            stream.write(piece.tobytes())
            time.sleep(PAUSE)


def wait_for(condition: Callable[[], bool], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


def trial(folder: Path, count: int) -> dict[str, int]:
    """The counts that must each equal `count`."""
    inbox, out, names = folder / "in", folder / "out", [f"frame-{number:04}" for number in range(count)]
    inbox.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url, key = f"http://127.0.0.1:{port}", secrets.token_urlsafe(32)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NULLSIGHT_")}
    environment |= {"NULLSIGHT_URL": url, "NULLSIGHT_KEY": key, "XDG_CONFIG_HOME": str(folder / "config")}

    def saved() -> int:
        return len(list(out.glob("*.json")))

    with ExitStack() as stack:

        def start(*arguments: object) -> Process:
            log = folder / f"{arguments[0]}.log"
            return stack.enter_context(closing(Process([str(part) for part in arguments], environment, log)))

        server = start("serve", "--data", folder / "data", "--port", port)
        wait_for(lambda: "Listening on" in (folder / "serve.log").read_text())
        client = stack.enter_context(Client(url, key))
        client.add_operator(Identity(noise=Noise(sigma=0)), "as-it-is")  # so a result says which file it came from
        recipe = ["--operator", "as-it-is", "--method", "pseudoinverse", "--format", "npy"]
        watcher = start("watch", inbox, "--out", out, "--settle", SETTLE, *recipe)
        writers = stack.enter_context(ThreadPoolExecutor(WRITERS))
        writers.map(write_slowly, (inbox / f"{name}.npy" for name in names), map(encoded, range(count)))
        for third, (name, process) in enumerate({"watcher": watcher, "server": server}.items(), 1):
            wait_for(lambda third=third: saved() >= third * count // 3)
            process.close()
            click.echo(f"killed the {name} at {saved()} results, with {len(list(inbox.iterdir()))} files begun")
            time.sleep(OUTAGE)
            process.start()
        wait_for(lambda: saved() >= count)
        time.sleep(2 * SETTLE)  # time for a duplicate to show
        jobs = len(list(client.jobs()))

    def is_right(number: int) -> bool:
        path = out / f"{names[number]}-reconstructed.npy"
        return path.exists() and np.allclose(np.load(path), picture(number), atol=1e-5)

    return {
        "jobs": jobs,
        "results": len(list(out.glob("*.npy"))),
        "reports": saved(),
        "results that match their file": sum(map(is_right, range(count))),
        "inputs unchanged": sum((inbox / f"{name}.npy").read_bytes() == encoded(n) for n, name in enumerate(names)),
    }


@click.command(help=__doc__)
@click.option("--files", type=click.IntRange(min=3), default=200, show_default=True)
def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        counts = trial(Path(folder), files)
    for name, value in counts.items():
        click.echo(f"{value:>6}  {name}")
    if set(counts.values()) != {files}:
        raise click.ClickException(f"each count should be {files}")


if __name__ == "__main__":
    main()

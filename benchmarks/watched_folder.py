"""Whether a watched folder loses or repeats a file: python -m benchmarks.watched_folder

Files are written slowly, several at a time. A third of the way through, the watcher is killed with SIGKILL and
started again. At two thirds the server and its workers are. Each file must end as one job and one result of its own.
"""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import click
import numpy as np

from nullsight import Client, Identity, Noise
from tests.service.servers import NULLSIGHT, Deployment, Process

WRITERS, PIECES, PAUSE = 4, 5, 0.2  # each file takes a second to write
SETTLE, OUTAGE = 2, 3  # seconds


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

    def saved() -> int:
        return len(list(out.glob("*.json")))

    with ExitStack() as stack:
        service = Deployment(folder, stack)
        client = stack.enter_context(Client(service.url, service.key))
        client.add_operator(Identity(noise=Noise(sigma=0)), "as-it-is")  # so a result says which file it came from
        recipe = ["--operator", "as-it-is", "--method", "pseudoinverse", "--format", "npy"]
        command = [NULLSIGHT, "watch", inbox, "--out", out, "--settle", str(SETTLE), "--server", service.url, *recipe]
        watcher = Process(command, folder / "watch.log", env=service.environment | {"NULLSIGHT_KEY": service.key})
        stack.callback(watcher.stop)
        writers = stack.enter_context(ThreadPoolExecutor(WRITERS))
        writers.map(write_slowly, (inbox / f"{name}.npy" for name in names), map(encoded, range(count)))
        for third, (name, process) in enumerate({"watcher": watcher, "server": service.api}.items(), 1):
            wait_for(lambda third=third: saved() >= third * count // 3)
            process.kill(whole_family=True)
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

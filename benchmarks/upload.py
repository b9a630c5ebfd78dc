"""What a large upload adds to the API's memory: python -m benchmarks.upload

The SDK sends a file of float64 from disk, as NumPy and as TIFF. Resident memory is sampled every 10 ms.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil
import tifffile

from nullsight import Client
from tests.service.servers import deployed

TARGET_MB = 100
_WIDTH = 4096


def write_large(path: Path, size: float) -> None:
    shape = (int(size / 8 / _WIDTH), _WIDTH)
    if path.suffix == ".npy":
        array = np.lib.format.open_memmap(path, "w+", np.float64, shape)
    else:
        array = tifffile.memmap(path, shape=shape, dtype=np.float64)
    array[:] = np.random.default_rng(0).random(_WIDTH)
    array.flush()


def peaks(processes: list[psutil.Process], work: Callable[[], object]) -> tuple[float, float]:
    """Megabytes: the growth of the first process, and the largest child that it started meanwhile."""
    api = processes[0]
    before = own = api.memory_info().rss
    child, thread = 0, threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        own = max(own, api.memory_info().rss)
        with suppress(psutil.NoSuchProcess):
            child = max([child, *(new.memory_info().rss for new in api.children() if new not in processes)])
        time.sleep(0.01)
    return (own - before) / 1e6, child / 1e6


@click.command(help=__doc__)
@click.option("--gigabytes", type=click.FloatRange(0.01, 2.14), default=2.0, show_default=True)
def main(gigabytes: float) -> None:
    with deployed("serve", workers=0, max_upload=None) as service, Client(service.url, service.key) as client:
        client.upload(np.eye(8))
        for name in ("large.npy", "large.tif"):
            write_large(path := service.folder / name, 1e9 * gigabytes)
            start = time.perf_counter()
            growth, child = peaks(service.api.family(), partial(client.upload, path))
            seconds, stored = time.perf_counter() - start, next(client.files())
            if stored.name != name:
                raise click.ClickException(f"{name} was not stored")
            decoder = f"a decoding process held {child:.0f} MB" if child else "it needed no decoding process"
            click.echo(
                f"{name}, {stored.size / 1e9:.2f} GB in {seconds:.0f} s: the API grew {growth:.0f} MB; {decoder}"
            )
            client.delete_file(stored.id)
            path.unlink()
            if growth > TARGET_MB:
                raise click.ClickException(f"that is over the target of {TARGET_MB} MB")


if __name__ == "__main__":
    main()

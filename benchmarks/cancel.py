"""How long a cancel takes: python -m benchmarks.cancel

Long jobs of several methods are cancelled at random moments. Each is timed to the reply, and to the worker's word that
its executor has stopped.
"""

import random
import statistics
import time

import click
import numpy as np

from nullsight import Blur, Client
from tests.service.servers import STACKS, Deployment, deployed, eventually

TARGET_SECONDS = 1
METHODS = ("tv", "cdl", "dip", "auto")


def cancel_one(service: Deployment, client: Client, method: str) -> tuple[float, float]:
    frame = np.random.default_rng(0).random((700, 700), np.float32)
    job = client.submit(frame, Blur(sigma=2), method=method, effort="best")
    eventually(lambda: job.refresh().status == "running")
    time.sleep(random.uniform(0, 3))
    start = time.perf_counter()
    job.cancel()
    replied = time.perf_counter() - start
    service.worker.logged(f"{job.id} stopped")
    return replied, time.perf_counter() - start


@click.command(help=__doc__)
@click.option("--stack", type=click.Choice(STACKS), default="serve", show_default=True)
@click.option("--each", type=click.IntRange(min=1), default=4, show_default=True, help="Jobs of each method.")
def main(stack: str, each: int) -> None:
    with deployed(stack) as service, Client(service.url, service.key) as client:
        replies, stops = zip(*(cancel_one(service, client, method) for method in METHODS * each), strict=True)
    for name, times in {"reply": replies, "executor stopped": stops}.items():
        click.echo(f"{name}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s, of {len(times)} jobs")
    if max(stops) > TARGET_SECONDS:
        raise click.ClickException(f"that is over the target of {TARGET_SECONDS} s")


if __name__ == "__main__":
    main()

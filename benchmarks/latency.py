"""How long the service takes to turn a tiny job round: python benchmarks/latency.py

A 16×16 `pseudoinverse` job is timed from the start of its POST to the reply that says it has ended.
"""

import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import click
import httpx
import numpy as np

from nullsight.cli.service import running_service

WARM_UP = 10
TARGET_MS = 50
OPERATORS = {
    "mask": {"kind": "mask", "mask": (np.random.default_rng(1).random((16, 16)) < 0.5).tolist()},
    "blur": {"kind": "blur", "sigma": 1},
}


def tiny_request(operator: str) -> dict[str, tuple[str | None, bytes | str]]:
    stream = BytesIO()
    np.save(stream, np.random.default_rng(0).random((16, 16), np.float32))
    return {
        "measurement": ("frame.npy", stream.getvalue()),
        "operator": (None, json.dumps(OPERATORS[operator])),
        "method": (None, "pseudoinverse"),
    }


def round_trip(http: httpx.Client, operator: str) -> tuple[float, float]:
    """Milliseconds in all, and in the solver."""
    parts = tiny_request(operator)
    # Without a random pause, each job would meet the worker's polling at the same phase.
    time.sleep(np.random.default_rng().uniform(0.01, 0.03))
    start = time.perf_counter()
    job = http.post("/v1/reconstructions", files=parts, headers={"Prefer": "wait=120"}).json()
    seconds = time.perf_counter() - start
    if job["status"] != "succeeded":
        raise click.ClickException(f"the job did not succeed: {job}")
    report = http.get(f"/v1/jobs/{job['id']}/report").json()
    http.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    return 1000 * seconds, 1000 * report["seconds"]


@click.command(help=__doc__)
@click.option("--server", help="A running service's URL, in place of a private `nullsight serve`.")
@click.option("--key", envvar="NULLSIGHT_KEY", help="Its key.  [default: NULLSIGHT_KEY]")
@click.option("--jobs", type=click.IntRange(min=2), default=100, show_default=True)
@click.option("--operator", type=click.Choice(list(OPERATORS)), default="mask", show_default=True)
def main(server: str | None, key: str | None, jobs: int, operator: str) -> None:
    with ExitStack() as stack:
        if server is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server, key = stack.enter_context(running_service(folder))
        http = httpx.Client(base_url=server, headers={"Authorization": f"Bearer {key}"}, timeout=150)
        stack.enter_context(http)
        whole, solver = zip(*[round_trip(http, operator) for _ in range(WARM_UP + jobs)][WARM_UP:], strict=True)
    median, slow = statistics.median(whole), statistics.quantiles(whole, n=20)[-1]
    click.echo(f"POST to finished, {jobs} jobs: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
    click.echo(f"of which the solver: median {statistics.median(solver):.1f} ms")
    if median > TARGET_MS:
        raise click.ClickException(f"the median is over the target of {TARGET_MS} ms")


if __name__ == "__main__":
    main()

"""How long the service takes to turn a tiny job round: python -m benchmarks.latency

A 16×16 `pseudoinverse` job is timed from the start of its POST to the reply that says it has ended.

With --trained, a model is first trained for a few steps. Then a 160×160 photograph goes through `moi` with that
stored model, timed over the whole of the SDK's `reconstruct`: the upload, the job, the report and the image.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path

import click
import httpx
import numpy as np
from skimage import data

from nullsight import Client, Mask
from nullsight.cli.service import running_service

WARM_UP = 10
TARGET_MS, TRAINED_TARGET_MS = 50, 150
SIDE = 160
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


def pause() -> None:
    """Without it, each job would meet the worker's polling at the same phase."""
    time.sleep(np.random.default_rng().uniform(0.01, 0.03))


def round_trip(http: httpx.Client, operator: str) -> tuple[float, float]:
    """Milliseconds in all, and in the solver."""
    parts = tiny_request(operator)
    pause()
    start = time.perf_counter()
    job = http.post("/v1/reconstructions", files=parts, headers={"Prefer": "wait=120"}).json()
    seconds = time.perf_counter() - start
    if job["status"] != "succeeded":
        raise click.ClickException(f"the job did not succeed: {job}")
    report = http.get(f"/v1/jobs/{job['id']}/report").json()
    http.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    return 1000 * seconds, 1000 * report["seconds"]


@contextmanager
def trained_trip(client: Client, colour: bool) -> Iterator[Callable[[], tuple[float, float]]]:
    """Train, and yield what times one trip. A network takes as long however well it has learned."""
    photograph = (data.astronaut() if colour else data.camera()).astype(np.float32) / 255
    corners = range(0, len(photograph) - SIDE, SIDE)
    seen = np.random.default_rng(0).random((SIDE, SIDE)) < 0.5
    holes = seen[..., None] if colour else seen
    frame, *others = (photograph[y : y + SIDE, x : x + SIDE] * holes for y in corners for x in corners)
    spec = Mask(mask=seen)
    training = client.submit_training(
        [{"operator": spec, "measurements": others}], options={"steps": 5}, name="latency"
    )
    model = training.result()

    def trip() -> tuple[float, float]:
        pause()
        start = time.perf_counter()
        result = client.reconstruct(frame, spec, method="moi")
        seconds = time.perf_counter() - start
        client.job(result.job_id).delete()
        return 1000 * seconds, 1000 * result.report.seconds

    try:
        yield trip
    finally:
        training.delete()
        client.delete_model(model)


@click.command(help=__doc__)
@click.option("--server", help="A running service's URL, in place of a private `nullsight serve`.")
@click.option("--key", envvar="NULLSIGHT_KEY", help="Its key.  [default: NULLSIGHT_KEY]")
@click.option("--jobs", type=click.IntRange(min=2), default=100, show_default=True)
@click.option("--operator", type=click.Choice(list(OPERATORS)), default="mask", show_default=True)
@click.option("--trained", type=click.Choice(["grey", "colour"]), help="Time `moi` on such a photograph instead.")
def main(server: str | None, key: str | None, jobs: int, operator: str, trained: str | None) -> None:
    with ExitStack() as stack:
        if server is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server, key = stack.enter_context(running_service(folder))
        if trained:
            trip = stack.enter_context(trained_trip(stack.enter_context(Client(server, key)), trained == "colour"))
        else:
            http = httpx.Client(base_url=server, headers={"Authorization": f"Bearer {key}"}, timeout=150)
            trip = partial(round_trip, stack.enter_context(http), operator)
        whole, solver = zip(*[trip() for _ in range(WARM_UP + jobs)][WARM_UP:], strict=True)
    median, slow = statistics.median(whole), statistics.quantiles(whole, n=20)[-1]
    span, target = ("Array to image", TRAINED_TARGET_MS) if trained else ("POST to finished", TARGET_MS)
    click.echo(f"{span}, {jobs} jobs: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
    click.echo(f"of which the solver: median {statistics.median(solver):.1f} ms")
    if median > target:
        raise click.ClickException(f"the median is over the target of {target} ms")


if __name__ == "__main__":
    main()

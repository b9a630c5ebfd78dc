"""Status and list calls of many clients at once, on a full database: python -m benchmarks.load

Each client has its own connection, and sends its next request as soon as the last is answered. The stored jobs are
copies of the row of one real job, with its report, spread over the projects.
"""

import asyncio
import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import aiohttp
import click
import numpy as np
from sqlalchemy import insert, select

from nullsight import Blur, Client
from nullsight_core.store import tables
from nullsight_core.store.records import new_id
from tests.service.servers import STACKS, Deployment, deployed

TARGET_MS = 100
PROJECTS = 5
_BATCH = 2000
_FILTERS = ("", "?status=succeeded", "?kind=reconstruction", "?cursor={cursor}")


class Project(NamedTuple):
    key: str
    job_ids: list[str]


class Timings(NamedTuple):
    milliseconds: dict[str, list[float]]
    """By the kind of call."""
    statuses: Counter[int]


def fill(service: Deployment, count: int) -> list[Project]:
    with Client(service.url, service.key) as client:
        frame = np.random.default_rng(0).random((64, 64), np.float32)
        real = client.submit(frame, Blur(sigma=1), method="pseudoinverse").wait()
    keys = [service.new_project() for _ in range(PROJECTS)]
    with service.open_store() as store, store.engine.begin() as connection:
        row = connection.execute(select(tables.jobs).filter_by(id=real.id)).one()._asdict()
        del row["number"]
        names, ids = [store.keys.project_of(key) for key in keys], [new_id("job") for _ in range(count)]
        for start in range(0, count, _BATCH):
            batch = enumerate(ids[start : start + _BATCH], start)
            copies = [row | {"id": id, "idempotency_key": id, "project": names[n % PROJECTS]} for n, id in batch]
            connection.execute(insert(tables.jobs), copies)
    return [Project(key, ids[number::PROJECTS]) for number, key in enumerate(keys)]


def _status(project: Project) -> str:
    return f"/v1/jobs/{random.choice(project.job_ids)}"


def _list(project: Project) -> str:
    return "/v1/jobs" + random.choice(_FILTERS).format(cursor=random.randrange(PROJECTS * len(project.job_ids)))


CALLS: dict[str, Callable[[Project], str]] = {"status": _status, "list": _list}


async def hammer(url: str, projects: list[Project], kinds: list[str], clients: int, calls: int) -> Timings:
    """Each client makes `calls` requests, each of one of the `kinds` at random."""
    timings = Timings({kind: [] for kind in kinds}, Counter())

    async def client(project: Project) -> None:
        async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {project.key}"}) as session:
            for kind in random.choices(kinds, k=calls):
                address, start = CALLS[kind](project), time.perf_counter()
                async with session.get(address) as reply:
                    await reply.read()
                timings.milliseconds[kind].append(1000 * (time.perf_counter() - start))
                timings.statuses[reply.status] += 1

    await asyncio.gather(*(client(projects[number % len(projects)]) for number in range(clients)))
    return timings


@click.command(help=__doc__)
@click.option("--stack", type=click.Choice(STACKS), default="serve", show_default=True)
@click.option("--jobs", type=click.IntRange(min=PROJECTS), default=100_000, show_default=True)
@click.option("--clients", type=click.IntRange(min=1), default=50, show_default=True)
@click.option("--calls", type=click.IntRange(min=10), default=200, show_default=True, help="Of each client, in a run.")
def main(stack: str, jobs: int, clients: int, calls: int) -> None:
    missed = False
    with deployed(stack) as service:
        projects, api = fill(service, jobs), service.api.family()[0]
        asyncio.run(hammer(service.url, projects, list(CALLS), clients, 10))
        for kinds in (["status"], ["list"], list(CALLS)):
            start, used = time.perf_counter(), sum(api.cpu_times()[:2])
            timings = asyncio.run(hammer(service.url, projects, kinds, clients, calls))
            total, used = timings.statuses.total(), sum(api.cpu_times()[:2]) - used
            click.echo(
                f"{' and '.join(kinds)}: {total / (time.perf_counter() - start):.0f} calls a second, "
                f"{1000 * used / total:.2f} ms of the API's CPU each, {total - timings.statuses[200]} failed, "
                f"load average {os.getloadavg()[0]:.1f}"
            )
            for kind, times in timings.milliseconds.items():
                slow = statistics.quantiles(times, n=20)[-1]
                click.echo(f"  {kind}: median {statistics.median(times):.0f} ms, 95th percentile {slow:.0f} ms")
                missed |= slow > TARGET_MS or timings.statuses[200] < total
    if missed:
        raise click.ClickException(f"a call failed, or a 95th percentile is over the target of {TARGET_MS} ms")


if __name__ == "__main__":
    main()

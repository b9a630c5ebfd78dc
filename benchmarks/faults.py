"""Jobs through a storm of faults: python -m benchmarks.faults

The jobs run once undisturbed. Then they are sent again by the SDK, a few in each round, and each round strikes
while a job runs. Every job must be there once, and succeed with the same bytes as before.
"""

import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from typing import NamedTuple

import click
import numpy as np
import psutil

from nullsight import Blur, Client, Job
from nullsight_core.store.upkeep import sweep
from tests.service.servers import STACKS, Deployment, deployed, eventually

_SIDE = 96
_LONGEST_DELAY = 0.15  # seconds from seeing a job run to the blow, so that blows land at every stage of a job


class Outcome(NamedTuple):
    accepted: int
    listed: int
    equal: int
    """Succeeded, with the undisturbed run's image."""
    results: int
    """Result files of these jobs in the storage, after a sweep."""
    attempts: Counter[int]
    leftovers: int
    """Files of killed processes, which the sweep removed."""


def _executor(service: Deployment) -> psutil.Process:
    def found() -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            family = service.worker.family()
            ready = service.executors()
            return [process for process in family if process.pid in ready and process.cmdline()]
        return []

    return random.choice(eventually(found))


def kill_api(service: Deployment) -> None:
    service.api.kill()
    service.api.start()


def kill_worker(service: Deployment) -> None:
    worker = _executor(service).parent()
    if worker.pid == service.worker.popen.pid:  # which nothing else would start again
        service.worker.kill()
        service.worker.start()
    else:
        worker.kill()


def kill_executor(service: Deployment) -> None:
    _executor(service).kill()


def kill_broker(service: Deployment) -> None:
    """The embedded broker is a folder, so there every message is destroyed for a second."""
    if service.redis:
        service.redis.kill()
    for _ in range(200):
        for message in (service.folder / "data" / "broker").glob("*.msg"):
            message.unlink(missing_ok=True)
        time.sleep(0.005)
    if service.redis:
        service.redis.start()


def freeze_worker(service: Deployment) -> None:
    """For longer than its lease. Its executor goes on, and finishes a job that is no longer its own."""
    worker = _executor(service).parent()
    worker.send_signal(signal.SIGSTOP)
    time.sleep(float(service.environment["NULLSIGHT_LEASE"]) + 2)
    worker.send_signal(signal.SIGCONT)


def kill_database(service: Deployment) -> None:
    """SQLite has no process, so there every process that has it open dies at once."""
    server = service.postgres or service.api
    server.kill(whole_family=True)
    server.start()


Fault = Callable[[Deployment], None]
KILLS: tuple[Fault, ...] = (kill_api, kill_worker, kill_executor, kill_broker)


def schedule(kills: int) -> list[Fault]:
    """After every ten kills, and after the last, a worker freezes and the database restarts."""
    faults: list[Fault] = []
    for number, kill in enumerate(islice(cycle(KILLS), kills), 1):
        faults += [kill, freeze_worker, kill_database] if number % 10 == 0 or number == kills else [kill]
    return faults


def submit(client: Client, number: int) -> Job:
    frame = np.random.default_rng(number).random((_SIDE, _SIDE), np.float32).cumsum(0).cumsum(1)
    return client.submit(frame, Blur(sigma=1.5), method="tv", effort="fast", seed=number)


def run(service: Deployment, count: int, faults: Sequence[Fault], say: Callable[[str], None]) -> Outcome:
    with Client(service.url, service.new_project()) as calm:
        expected = [job.result().image for job in [submit(calm, number) for number in range(count)]]
    with Client(service.url, service.new_project()) as client, ThreadPoolExecutor(count) as pool:
        rounds: list[list[Future[Job]]] = []
        for number, (fault, batch) in enumerate(zip(faults, np.array_split(range(count), len(faults)), strict=True)):
            for earlier in rounds[-2] if number > 1 else ():  # or three blows could meet one job, and rightly fail it
                earlier.result().wait()
            rounds.append(sent := [pool.submit(_submit_soon, client, int(index)) for index in batch])
            eventually(lambda sent=sent: _is_under_way(client, sent))
            time.sleep(random.uniform(0, _LONGEST_DELAY))
            say(f"round {number + 1}: {fault.__name__.replace('_', ' ')}")
            fault(service)
        jobs = [future.result().wait() for sent in rounds for future in sent]
        equal = sum(
            job.status == "succeeded" and job.result().image.tobytes() == image.tobytes()
            for job, image in zip(jobs, expected, strict=True)
        )
        listed = len(list(client.jobs()))
    ids = {job.id for job in jobs}
    with service.open_store() as store:
        leftovers = len(sweep(store, settled=0))
        names = [entry.name.removeprefix("results/") for entry in store.blobs.storage.entries("results")]
    results = sum(name.partition(".")[0] in ids for name in names)
    return Outcome(len(ids), listed, equal, results, Counter(job.info.attempt for job in jobs), leftovers)


def _submit_soon(client: Client, number: int) -> Job:
    """Some submissions meet the blow too."""
    time.sleep(random.uniform(0, 4 * _LONGEST_DELAY))
    return submit(client, number)


def _is_under_way(client: Client, sent: list[Future[Job]]) -> bool:
    return any(client.jobs("running")) or all(future.done() and future.result().refresh().info.ended for future in sent)


@click.command(help=__doc__)
@click.option("--stack", type=click.Choice(STACKS), default="serve", show_default=True)
@click.option("--jobs", type=click.IntRange(min=1), default=200, show_default=True)
@click.option("--kills", type=click.IntRange(min=1), default=30, show_default=True)
def main(stack: str, jobs: int, kills: int) -> None:
    with deployed(stack, workers=2) as service:
        outcome = run(service, jobs, schedule(kills), click.echo)
    click.echo(f"{outcome.accepted} jobs accepted, {outcome.listed} listed, with {outcome.results} results")
    click.echo(f"{outcome.equal} equal to the undisturbed run's; {outcome.leftovers} leftover files swept")
    click.echo(f"Jobs by their number of attempts: {dict(sorted(outcome.attempts.items()))}")
    if set(outcome[:4]) != {jobs}:
        raise click.ClickException("a job was lost, doubled or changed")


if __name__ == "__main__":
    main()

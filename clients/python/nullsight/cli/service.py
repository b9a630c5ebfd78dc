"""`nullsight serve`, `api` and `worker`: running the service."""

from __future__ import annotations

import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from nullsight.cli.options import data_option
from nullsight.cli.store import opened

if TYPE_CHECKING:
    from nullsight_core.store import Store

_LISTENING = "Listening on "
_SHORT_KEY = 16
_EXIT_GRACE = 30

_host = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 admits other machines.")
_port = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)
_workers = click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Reconstructions at once on each device.",
)


@click.command()
@data_option
@_host
@_port
@_workers
def serve(data: Path | None, host: str, port: int, workers: int) -> None:
    """Run the API and its workers, with nothing else to install."""
    from nullsight_api.app import run_api
    from nullsight_core.schemas.jobs import KINDS
    from nullsight_worker.devices import plan_slots
    from nullsight_worker.local import local_workers

    with _listening(host, port) as (listener, url), opened(data) as (settings, store):
        _refuse_other_storage(store)
        given = _admit_given_key(store)
        key, is_new = (given, False) if given else _save_local_key(store, url)
        with local_workers(settings, plan_slots(settings, KINDS, workers)):
            click.echo(f"{_LISTENING}{url}")
            if is_new or sys.stdout.isatty():  # or each start would write the key into a log
                click.echo(f"Sign in to the console: {url}/#key={quote(key, safe='')}")
            run_api(settings, store, listener)


@click.command()
@data_option
@_host
@_port
def api(data: Path | None, host: str, port: int) -> None:
    """Run the API alone. Jobs wait for a `nullsight worker`."""
    from nullsight_api.app import run_api

    with _listening(host, port) as (listener, url), opened(data) as (settings, store):
        _refuse_other_storage(store)
        _admit_given_key(store)
        click.echo(f"{_LISTENING}{url}")
        run_api(settings, store, listener)


@click.command()
@data_option
@click.option("--queue", type=click.Choice(["reconstruction", "training"]), help="Take only this kind of job.")
@_workers
def worker(data: Path | None, queue: str | None, workers: int) -> None:
    """Run a worker for reconstructions and one for trainings on each GPU, with the same settings as their API."""
    from nullsight_core.schemas.jobs import KINDS
    from nullsight_worker.app import run_worker
    from nullsight_worker.devices import plan_slots
    from nullsight_worker.local import local_workers
    from nullsight_worker.process import ExecutorDiedError

    with opened(data) as (settings, store):
        own, *others = plan_slots(settings, [queue] if queue else KINDS, workers)
        with local_workers(settings, others):
            try:
                sys.exit(run_worker(settings, store, own))
            except ExecutorDiedError as death:
                raise click.ClickException(f"the solver's process could not start: {death}") from None


@contextmanager
def running_service(data_dir: Path) -> Iterator[tuple[str, str]]:
    """Run a private `serve` on a free loopback port during the block, and yield its URL and key."""
    key = secrets.token_urlsafe(32)
    # A private service must not join the database, broker or storage of a shared one.
    shared = ("NULLSIGHT_DATABASE_URL", "NULLSIGHT_BROKER_URL", "NULLSIGHT_STORAGE_URL", "NULLSIGHT_SECRETS")
    environment = {name: value for name, value in os.environ.items() if name not in shared}
    command = [sys.executable, "-P", "-c", "from nullsight.cli import main; main()", "serve"]
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    log_path = data_dir / "serve.log"
    with (
        log_path.open("w") as log,
        subprocess.Popen(
            [*command, "--port", "0", "--data", data_dir],
            env=environment | {"NULLSIGHT_KEY": key},
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            line = next(iter(process.stdout or ()), "")
            if not line.startswith(_LISTENING):
                raise click.ClickException(f"the service did not start: {log_path.read_text().strip()}")
            yield line.removeprefix(_LISTENING).strip(), key
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_GRACE)
            process.kill()


@contextmanager
def _listening(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """Bind before anything else starts, and yield the socket with a URL that reaches it from here."""
    # uvicorn sends itself the signal again once it has stopped, which would skip the clean-up.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise click.UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with listener:
        address, port = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        yield listener, f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _refuse_other_storage(store: Store) -> None:
    from nullsight_core.store import StorageError

    with suppress(StorageError):  # the API tries again, and its readiness says so
        store.adopt_storage()


def _admit_given_key(store: Store) -> str:
    if key := os.environ.get("NULLSIGHT_KEY", "").strip():
        store.keys.admit(key, name="NULLSIGHT_KEY")
        if not store.keys.project_of(key):
            click.echo("NULLSIGHT_KEY was revoked, and stays so; `nullsight keys create` makes another.", err=True)
        elif len(key) < _SHORT_KEY:
            click.echo("NULLSIGHT_KEY is short enough to guess; `nullsight keys create` makes one.", err=True)
    return key


def _save_local_key(store: Store, url: str) -> tuple[str, bool]:
    """The user's key for this server, and whether it was made just now."""
    from nullsight.credentials import credentials_path, save_key, saved_keys

    known = next((key for key in saved_keys().values() if store.keys.project_of(key)), None)
    save_key(url, key := known or store.keys.create(name="serve"))
    click.echo(f"Your key is in {credentials_path()}, where the SDK and the command find it.")
    return key, not known

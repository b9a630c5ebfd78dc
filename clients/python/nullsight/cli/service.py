"""`nullsight serve`, `api`, `worker` and `keys`: running the service."""

from __future__ import annotations

import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from nullsight_core.settings import Settings
    from nullsight_core.store import Store

_LISTENING = "Listening on "
_SHORT_KEY = 16
_EXIT_GRACE = 30

_data = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the service's state.  [default: NULLSIGHT_DATA, or ~/.nullsight]",
)
_host = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 admits other machines.")
_port = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)


@click.command()
@_data
@_host
@_port
@click.option("--workers", type=click.IntRange(min=1), default=1, show_default=True, help="Reconstructions at once.")
def serve(data: Path | None, host: str, port: int, workers: int) -> None:
    """Run the API and its workers, with nothing else to install."""
    from nullsight_api.app import run_api
    from nullsight_core.store import RECONSTRUCTION, TRAINING
    from nullsight_worker.local import local_workers

    with _listening(host, port) as (listener, url), _opened(data) as (settings, store):
        if not _admit_given_key(store):
            _save_local_key(store, url)
        with local_workers(settings, [RECONSTRUCTION] * workers + [TRAINING]):
            click.echo(f"{_LISTENING}{url}")
            run_api(settings, store, listener)


@click.command()
@_data
@_host
@_port
def api(data: Path | None, host: str, port: int) -> None:
    """Run the API alone. Jobs wait for a `nullsight worker`."""
    from nullsight_api.app import run_api

    with _listening(host, port) as (listener, url), _opened(data) as (settings, store):
        _admit_given_key(store)
        click.echo(f"{_LISTENING}{url}")
        run_api(settings, store, listener)


@click.command()
@_data
@click.option("--queue", type=click.Choice(["reconstruction", "training"]), help="Take only this kind of job.")
def worker(data: Path | None, queue: str | None) -> None:
    """Run a worker for reconstructions and one for trainings, with the same settings as their API."""
    from nullsight_core.store import RECONSTRUCTION, TRAINING
    from nullsight_worker.app import run_worker
    from nullsight_worker.local import local_workers
    from nullsight_worker.process import ExecutorDiedError

    with _opened(data) as (settings, store), local_workers(settings, [] if queue else [TRAINING]):
        try:
            sys.exit(run_worker(settings, store, queue or RECONSTRUCTION))
        except ExecutorDiedError as death:
            raise click.ClickException(f"the solver's process could not start: {death}") from None


@click.group()
def keys() -> None:
    """Manage API keys, on the server's own machine."""


@keys.command()
@_data
def create(data: Path | None) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    with _opened(data) as (_, store):
        click.echo(store.keys.create())


@contextmanager
def running_service(data_dir: Path) -> Iterator[tuple[str, str]]:
    """Run a private `serve` on a free loopback port during the block, and yield its URL and key."""
    key = secrets.token_urlsafe(32)
    # A private service must not join the database or broker of a shared one.
    shared = ("NULLSIGHT_DATABASE_URL", "NULLSIGHT_BROKER_URL", "NULLSIGHT_SECRETS")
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
def _opened(data: Path | None) -> Iterator[tuple[Settings, Store]]:
    from sqlalchemy.exc import ArgumentError, OperationalError

    from nullsight_core.settings import load_settings, start_logging
    from nullsight_core.store import Store

    start_logging()
    settings = load_settings(data)
    try:
        store = Store(settings)
    except (ArgumentError, OperationalError) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        raise click.ClickException(f"cannot open the database: {cause}") from None
    with closing(store):
        yield settings, store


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


def _admit_given_key(store: Store) -> bool:
    if key := os.environ.get("NULLSIGHT_KEY", "").strip():
        store.keys.admit(key)
        if len(key) < _SHORT_KEY:
            click.echo("NULLSIGHT_KEY is short enough to guess; `nullsight keys create` makes one.", err=True)
    return bool(key)


def _save_local_key(store: Store, url: str) -> None:
    from nullsight.credentials import credentials_path, save_key, saved_keys

    known = next((key for key in saved_keys().values() if store.keys.project_of(key)), None)
    save_key(url, known or store.keys.create())
    click.echo(f"Your key is in {credentials_path()}, where the SDK and the command find it.")

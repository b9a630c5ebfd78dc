"""`nullsight keys`: who may use the service."""

from datetime import datetime
from pathlib import Path

import click

from nullsight.cli.lists import local_time, print_table
from nullsight.cli.options import data_option
from nullsight.cli.store import opened


@click.group()
def keys() -> None:
    """Create, list and revoke API keys, on the server's own machine."""


@keys.command()
@click.option("--project", default="default", show_default=True, help="Whose key it is. A new name makes a project.")
@click.option("--name", help="A note of who or what holds it.")
@data_option
def create(project: str, name: str | None, data: Path | None) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    with opened(data) as (_, store):
        click.echo(store.keys.create(project, name))


@keys.command("list")
@data_option
def list_keys(data: Path | None) -> None:
    """List the keys by their ids."""
    with opened(data) as (_, store):
        rows = [(k.id, k.project, k.name or "", _when(k.created_at), _when(k.revoked_at)) for k in store.keys.all()]
    print_table(("ID", "PROJECT", "NAME", "CREATED", "REVOKED"), rows)


@keys.command()
@click.argument("key", metavar="ID|KEY")
@data_option
def revoke(key: str, data: Path | None) -> None:
    """Shut a key out, for good. Its project keeps its jobs, files and other keys."""
    with opened(data) as (_, store):
        click.echo(f"Revoked {store.keys.revoke(key)}")


def _when(moment: float | None) -> str:
    return local_time(datetime.fromtimestamp(moment)) if moment else ""

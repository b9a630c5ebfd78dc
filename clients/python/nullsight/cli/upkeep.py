"""`nullsight usage`, `prune`, `backup` and `restore`: looking after what the service stores."""

import math
import time
from pathlib import Path

import click

from nullsight.cli.errors import Failure
from nullsight.cli.lists import print_table
from nullsight.cli.options import FOLDER, data_option
from nullsight.cli.store import opened

_DAY = 24 * 3600
_folder = click.argument("folder", type=FOLDER)


@click.command()
@data_option
def usage(data: Path | None) -> None:
    """Show what each project stores and runs."""
    with opened(data) as (_, store):
        rows = [(p.name, f"{p.stored:,}", str(p.queued), str(p.running)) for p in store.projects.usage()]
    print_table(("PROJECT", "BYTES", "QUEUED", "RUNNING"), rows)


@click.command()
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0, math.inf, max_open=True),
    metavar="DAYS",
    help="Also delete the jobs that ended this long ago, and the uploads of that age that nothing uses.",
)
@click.option("--project", help="Delete only this project's.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@data_option
def prune(days: float | None, project: str | None, dry_run: bool, data: Path | None) -> None:
    """Free storage. Without --older-than, it removes only what killed processes left behind."""
    from nullsight_core.store.upkeep import delete_older, sweep

    if days is not None and math.isnan(days):  # PostgreSQL would put every job before it
        raise click.UsageError("--older-than takes a number of days")
    done = "Would remove" if dry_run else "Removed"
    with opened(data) as (_, store):
        if project is not None and project not in [known.name for known in store.projects.usage()]:
            raise click.UsageError(f"there is no project {project!r}")
        if days is not None:
            pruned = delete_older(store, time.time() - days * _DAY, project, dry_run)
            click.echo(f"{done} {pruned.jobs:,} jobs and {pruned.files:,} uploads")
        leftovers = sweep(store, dry_run)
    click.echo(f"{done} {len(leftovers):,} leftovers, of {sum(entry.size for entry in leftovers):,} bytes")


@click.command()
@_folder
@data_option
def backup(folder: Path, data: Path | None) -> None:
    """Copy the whole service into FOLDER, even while it runs. Into an earlier backup, it copies only what is new."""
    from nullsight_core.store.backup import back_up

    with opened(data) as (_, store):
        copied = back_up(store, folder)
    click.echo(f"Backed up the database and {copied.files:,} files, {copied.new:,} of them new")
    _refuse_gaps(copied.lost, "the server's storage")


@click.command()
@_folder
@data_option
def restore(folder: Path, data: Path | None) -> None:
    """Fill an empty service from the backup in FOLDER. Start the API and the workers afterwards."""
    from nullsight_core.store import backup

    with opened(data) as (_, store):
        copied = backup.restore(store, folder)
    click.echo(f"Restored the database and {copied.files:,} files")
    _refuse_gaps(copied.lost, "the backup")


def _refuse_gaps(lost: list[str], place: str) -> None:
    if lost:
        raise Failure(f"{len(lost):,} of those files are missing from {place}, such as {lost[0]}")

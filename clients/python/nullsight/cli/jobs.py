"""`nullsight jobs`: the jobs on a service, as a table or as JSON."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

    from nullsight_core.schemas.jobs import JobInfo, Status

server_option = click.option("--server", metavar="URL", help="[default: NULLSIGHT_URL, or the last `nullsight serve`]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the REST API gives it.")


def printable(text: str) -> str:
    """With control characters spelt out, so that a name can neither break a line nor steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [heads, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def print_json(records: "Iterable[BaseModel]") -> None:
    click.echo(json.dumps([record.model_dump(mode="json") for record in records], indent=2))


class ListsByDefault(click.Group):
    """`jobs --json` means `jobs list --json`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if bare else args)


@click.group(cls=ListsByDefault)
def jobs() -> None:
    """List, show, cancel and delete a service's jobs. Without a command, it lists them."""


@jobs.command("list")
@click.option("--status", type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(0, 10**9), default=20, show_default=True, help="0 lists them all.")
@json_option
@server_option
def list_jobs(status: "Status | None", limit: int, as_json: bool, server: str | None) -> None:
    """List the jobs, newest first."""
    from nullsight import Client

    with Client(server) as client:
        infos = [job.info for job in islice(client.jobs(status), limit or None)]
    print_json(infos) if as_json else _print_jobs(infos)


@jobs.command()
@click.argument("job_id", metavar="ID")
@json_option
@server_option
def show(job_id: str, as_json: bool, server: str | None) -> None:
    """Show one job, with its scores once it has them."""
    from nullsight import Client, Job
    from nullsight.cli.display import print_report

    with Client(server) as client:
        job = client.job(job_id)
        if as_json:
            click.echo(job.info.model_dump_json(indent=2))
            return
        _print_jobs([job.info])
        if isinstance(job, Job) and job.status == "succeeded":
            click.echo()
            print_report(job.result().report)


@jobs.command()
@click.argument("job_ids", metavar="ID...", nargs=-1, required=True)
@server_option
def cancel(job_ids: tuple[str, ...], server: str | None) -> None:
    """Stop jobs. One that has already ended stays as it is."""
    from nullsight import Client

    with Client(server) as client:
        found = [client.job(job_id) for job_id in job_ids]  # a wrong id stops it before anything changes
        _print_jobs([job.cancel().info for job in found])


@jobs.command()
@click.argument("job_ids", metavar="ID...", nargs=-1, required=True)
@server_option
def delete(job_ids: tuple[str, ...], server: str | None) -> None:
    """Remove jobs, with their results and the files that came with them."""
    from nullsight import Client

    with Client(server) as client:
        for job in [client.job(job_id) for job_id in dict.fromkeys(job_ids)]:
            job.delete()


def _print_jobs(infos: "Iterable[JobInfo]") -> None:
    print_table(("ID", "CREATED", "KIND", "METHOD", "STATUS", "TIME", "DETAIL"), map(_row, infos))


def _row(job: "JobInfo") -> tuple[str, ...]:
    took, detail = "", job.error.message if job.error else ""
    if job.started_at:
        took = f"{max(0, ((job.finished_at or datetime.now(UTC)) - job.started_at).total_seconds()):.1f} s"
    if job.status == "running" and job.progress:
        detail = f"{job.progress.fraction:.0%} {job.progress.stage}"
    created = f"{job.created_at.astimezone():%Y-%m-%d %H:%M}"
    return job.id, created, job.kind, str(job.request.get("method", "")), job.status, took, detail

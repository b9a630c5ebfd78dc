"""`nullsight jobs`: the jobs on a service, as a table or as JSON."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING

import click

from nullsight.cli.lists import ListsByDefault, local_time, print_json, print_table
from nullsight.cli.options import json_option, server_option

if TYPE_CHECKING:
    from nullsight_core.schemas.jobs import JobInfo, Status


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
    if as_json:
        print_json(infos)
    else:
        _print_jobs(infos)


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
            print_report(job.result(lazy=True).report)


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
    return job.id, local_time(job.created_at), job.kind, str(job.request.get("method", "")), job.status, took, detail

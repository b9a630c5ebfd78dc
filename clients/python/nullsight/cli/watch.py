"""`nullsight watch`: its options, and the checks before it starts."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nullsight.cli.errors import Failure
from nullsight.cli.lists import printable
from nullsight.cli.options import axes_option, effort_option, method_option, server_option, set_option, validated

if TYPE_CHECKING:
    from nullsight import Client
    from nullsight.uploads import Operator


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True))
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False, resolve_path=True),
    required=True,
    help="The folder for results and reports. It is made if need be.",
)
@click.option("--operator", metavar="NAME|FILE", help="A stored operator or a JSON spec. Without it, denoising.")
@method_option
@effort_option
@set_option
@click.option("--model", metavar="NAME", help="A stored model, or `none`.  [default: the newest that fits]")
@axes_option
@click.option("--array", metavar="KEY", help="Which array to take from each file, if they hold several.")
@click.option("--format", "extension", metavar="EXTENSION", default="tif", show_default=True, help="Of the results.")
@click.option("--pattern", "patterns", metavar="GLOB", multiple=True, help="Only names like '*.tif'. Repeatable.")
@click.option("--recursive", is_flag=True, help="Watch subfolders too, and repeat them under --out.")
@click.option(
    "--settle",
    type=click.FloatRange(0, 86400),
    metavar="SECONDS",
    default=5,
    show_default=True,
    help="A file counts as whole once it has not changed for so long.",
)
@click.option("--once", is_flag=True, help="Exit when every file has been dealt with.")
@server_option
def watch(
    folder: Path,
    out: Path,
    operator: str | None,
    model: str | None,
    array: str | None,
    extension: str,
    patterns: tuple[str, ...],
    recursive: bool,
    settle: float,
    once: bool,
    server: str | None,
    **recipe: Any,
) -> None:
    """Reconstruct each file in FOLDER, and each that arrives later. The files are only ever read."""
    from nullsight import Client, Job
    from nullsight.uploads import load_operator
    from nullsight.watch import Folder, Journal, Watcher
    from nullsight_core.schemas import Recipe

    suffix = _suffix(extension)
    _check_folders(folder, out, recursive)
    validated(Recipe, recipe)
    spec = None if operator is None else load_operator(operator)

    def submit(path: Path, key: str) -> Job:
        return client.submit(f"{path}:{array}" if array else path, spec, model=model, idempotency_key=key, **recipe)

    with Client(server, retry_seconds=0) as client:
        _check_names(client, spec, model)
        with closing(Journal(out)) as journal:
            _say("watching", f"{folder}, for {client.url}")
            files = Folder(folder, patterns, recursive, settle, skip=out)
            try:
                failed = Watcher(client, submit, files, journal, out, suffix, _say).run(once)
            except KeyboardInterrupt:
                _say("stopped", "the next start goes on from here")
                raise click.exceptions.Exit(130 if once else 0) from None
    if failed:
        raise Failure(f"{failed} file(s) have no result; the lines above say why")


def _say(event: str, text: str) -> None:
    click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {event:<8}  {printable(text)}")


def _suffix(extension: str) -> str:
    from nullsight_core.formats.names import EXTENSIONS

    if (suffix := f".{extension.lower().lstrip('.')}") not in EXTENSIONS:
        raise Failure(f"--format: {extension!r} is not one of {', '.join(name[1:] for name in EXTENSIONS)}", 2)
    return suffix


def _check_folders(folder: Path, out: Path, recursive: bool) -> None:
    if out.exists() and out.samefile(folder):
        raise Failure("--out: is the watched folder, where results would be taken for inputs; name another", 2)
    if recursive and folder.is_relative_to(out):
        raise Failure("--out: holds the watched folder, so with --recursive results could land in it; name another", 2)


def _check_names(client: "Client", operator: "Operator | None", model: str | None) -> None:
    """Refuse a misspelt name now, and not once for each file. A server that is down is waited for later."""
    from nullsight import RequestError
    from nullsight_core.schemas.jobs import NO_MODEL

    try:
        if isinstance(operator, str):
            client.operator(operator)
        else:
            next(client.operators(), None)  # tries the key
        if model not in (None, NO_MODEL):
            client.model(str(model))
    except RequestError as error:
        if error.status in (401, 403, 404):
            raise

"""`nullsight models`: the models on a service, as a table or as JSON."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nullsight.cli.lists import ListsByDefault, local_time, print_json, print_table
from nullsight.cli.options import FILE, json_option, server_option

if TYPE_CHECKING:
    from nullsight_core.schemas.jobs import ModelInfo


@click.group(cls=ListsByDefault)
def models() -> None:
    """Manage a service's models. Without a command, it lists them.

    MODEL is an id, NAME@VERSION, or a name, which means its newest version.
    """


@models.command("list")
@click.option("--operator", metavar="NAME", help="Only those trained through this stored operator.")
@json_option
@server_option
def list_models(operator: str | None, as_json: bool, server: str | None) -> None:
    """List the models, newest first."""
    from nullsight import Client

    with Client(server) as client:
        found = list(client.models(operator=operator))
    if as_json:
        print_json(found)
    else:
        print_table(("ID", "CREATED", "METHOD", "STEPS", "SIZE", "NAME"), map(_row, found))


@models.command()
@click.argument("model")
@click.option("-o", "--output", type=FILE, required=True, help="The safetensors file to write.")
@server_option
def download(model: str, output: Path, server: str | None) -> None:
    """Save MODEL as a file."""
    from nullsight import Client
    from nullsight.cli.paths import check_outputs

    check_outputs([output], [])
    with Client(server) as client:
        client.download_model(model, output)


@models.command()
@click.argument("file", type=FILE)
@click.option("--name", help="[default: the file's name]")
@server_option
def upload(file: Path, name: str | None, server: str | None) -> None:
    """Store FILE, which `nullsight train` wrote, as a name's next version."""
    from nullsight import Client

    with Client(server) as client:
        model = client.upload_model(file, name)
    click.echo(f"{model.name}@{model.version} ({model.id})")


@models.command()
@click.argument("model")
@server_option
def delete(model: str, server: str | None) -> None:
    """Delete MODEL, which is one version."""
    from nullsight import Client

    with Client(server) as client:
        client.delete_model(model)


def _row(model: "ModelInfo") -> tuple[str, ...]:
    created, size = local_time(model.created_at), f"{model.size / 1000:,.0f} kB"
    return model.id, created, model.method, str(model.card.steps), size, f"{model.name}@{model.version}"

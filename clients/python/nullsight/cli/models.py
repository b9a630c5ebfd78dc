"""`nullsight models`: the models on a service."""

from pathlib import Path

import click

from nullsight.cli.reconstruct import FILE

_server = click.option("--server", metavar="URL", help="[default: NULLSIGHT_URL, or the last `nullsight serve`]")


@click.group()
def models() -> None:
    """Manage a service's models. MODEL is an id, NAME@VERSION, or a name, which means its newest version."""


@models.command("list")
@click.option("--operator", metavar="NAME", help="Only those trained through this stored operator.")
@_server
def list_models(operator: str | None, server: str | None) -> None:
    """List the models, newest first."""
    from nullsight import Client

    with Client(server) as client:
        for model in client.models(operator=operator):
            made = f"{model.created_at.astimezone():%Y-%m-%d %H:%M}"
            click.echo(f"{model.id}  {made}  {model.method:<10}  {model.name}@{model.version}")


@models.command()
@click.argument("model")
@click.option("-o", "--output", type=FILE, required=True, help="The safetensors file to write.")
@_server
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
@_server
def upload(file: Path, name: str | None, server: str | None) -> None:
    """Store FILE, which `nullsight train` wrote, as a name's next version."""
    from nullsight import Client

    with Client(server) as client:
        model = client.upload_model(file, name)
    click.echo(f"{model.name}@{model.version} ({model.id})")


@models.command()
@click.argument("model")
@_server
def delete(model: str, server: str | None) -> None:
    """Delete MODEL, which is one version."""
    from nullsight import Client

    with Client(server) as client:
        client.delete_model(model)

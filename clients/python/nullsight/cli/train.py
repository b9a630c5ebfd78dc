"""`nullsight train` and `analyze`: their options."""

from pathlib import Path
from typing import Any

import click

from nullsight.cli.reconstruct import FILE, method_options, server_option


@click.command()
@click.argument("collection", type=FILE)
@click.option("--method", metavar="NAME", help="moi, pnp, cdl or dictionary.  [default: moi]")
@click.option("--seconds", type=float, metavar="N", help="The time budget.  [default: 600]")
@method_options
@click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]")
@click.option("--force", is_flag=True, help="Train even if the operators leave a part that nothing can teach.")
@click.option("-o", "--output", type=FILE, help="The model, as a safetensors file.")
@click.option(
    "--checkpoint-seconds",
    type=click.FloatRange(0, min_open=True),
    default=30,
    show_default=True,
    metavar="N",
    help="The time between the checkpoints of a local training.",
)
@server_option
@click.option("--name", help="With --server, the name to store the model under.  [default: the method]")
def train(
    collection: Path,
    output: Path | None,
    checkpoint_seconds: float,
    server: str | None,
    name: str | None,
    **recipe: Any,
) -> None:
    """Learn a model from the measurements that COLLECTION, a JSON file, lists.

    A local training that was stopped goes on when the same command is run again.
    """
    from nullsight.cli.training import train_here, train_on
    from nullsight_core.schemas import validating
    from nullsight_core.schemas.training import TrainingRecipe

    with validating():
        checked = TrainingRecipe.model_validate({key: value for key, value in recipe.items() if value is not None})
    if server is not None:
        train_on(server, collection, checked, name, output)
    elif name is not None:
        raise click.UsageError("--name is for a model on a server; a local model is named by -o")
    else:
        train_here(collection, checked, output, checkpoint_seconds)


def _parse_shape(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(size) for size in text.split(","))
    except ValueError:
        raise click.BadParameter(f"expected sizes such as 256,256, not {text!r}") from None


@click.command()
@click.argument("operators", metavar="OPERATOR...", nargs=-1, required=True)
@click.option("--shape", metavar="SIZES", callback=_parse_shape, help="The signal's, such as 256,256.")
@click.option("--dimension", type=int, metavar="K", help="The dimension of the set of signals, if you know it.")
@server_option
def analyze(
    operators: tuple[str, ...], shape: tuple[int, ...] | None, dimension: int | None, server: str | None
) -> None:
    """Say, as JSON, whether a prior can be learned through these operators together.

    Each is a JSON spec, a collection, or with --server a stored name.
    """
    from nullsight.cli.training import analyze_files

    click.echo(analyze_files(operators, shape, dimension, server).model_dump_json(indent=2))

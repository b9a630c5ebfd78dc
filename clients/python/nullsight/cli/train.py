"""`nullsight train`: a model, from a collection of measurements."""

from pathlib import Path
from typing import Any

import click

from nullsight.cli.options import FILE, remote_option, seed_option, set_option, validated


@click.command()
@click.argument("collection", type=FILE)
@click.option("--method", metavar="NAME", help="moi, pnp, cdl or dictionary.  [default: moi]")
@click.option("--seconds", type=float, metavar="N", help="The time budget.  [default: 600]")
@set_option
@seed_option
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
@remote_option
@click.option("--name", help="With --server, the name to store the model under.  [default: the method]")
def train(
    collection: Path,
    output: Path | None,
    checkpoint_seconds: float,
    server: str | None,
    name: str | None,
    **given: Any,
) -> None:
    """Learn a model from the measurements that COLLECTION, a JSON file, lists.

    A local training that was stopped goes on when the same command is run again.
    """
    from nullsight_core.schemas.training import TrainingRecipe

    recipe = validated(TrainingRecipe, given)
    if server is not None:
        from nullsight.cli.remote import train_on

        train_on(server, collection, recipe, name, output)
    elif name is not None:
        raise click.UsageError("--name is for a model on a server; a local model is named by -o")
    else:
        from nullsight.cli.local import train_here

        train_here(collection, recipe, output, checkpoint_seconds)

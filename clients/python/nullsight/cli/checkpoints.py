"""A local training's model and checkpoints, as files."""

import hashlib
from pathlib import Path

import click

from nullsight.cli.paths import file_of, save
from nullsight.collection import Gathered
from nullsight_core.formats.models import decode_model, encode_model
from nullsight_core.problem import Model
from nullsight_core.schemas import InputError
from nullsight_core.schemas.training import TrainingRecipe


def checkpoint_path(output: Path, gathered: Gathered, recipe: TrainingRecipe) -> Path:
    """Named for the recipe and for every byte of the collection, so that no other training takes it up."""
    hasher = hashlib.sha256(recipe.model_dump_json().encode())
    hasher.update(str([len(group.measurements) for group in gathered.groups]).encode())
    for path in dict.fromkeys(map(file_of, gathered.files)):
        with path.open("rb") as stream:
            hasher.update(hashlib.file_digest(stream, "sha256").digest())
    return output.with_name(f"{output.stem}.{hasher.hexdigest()[:16]}.checkpoint")


def read_checkpoint(path: Path) -> Model | None:
    try:
        model = decode_model(path.read_bytes())
    except FileNotFoundError:
        return None
    except InputError:
        click.echo(f"Warning: {path} is damaged, so the training starts again", err=True)
        return None
    click.echo(f"Resuming at step {model.card.steps}, from {path}", err=True)
    return model


def write_model(path: Path, model: Model) -> None:
    save(path, encode_model(model))

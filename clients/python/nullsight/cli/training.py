"""A training or an analysis from files, in this process or on a service."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from nullsight import Client
from nullsight.cli.display import print_card, print_line, progress_bar
from nullsight.cli.errors import Failure
from nullsight.cli.paths import check_outputs, file_of, free_name
from nullsight.collection import Gathered, gather, read_json
from nullsight.uploads import load_operator
from nullsight_core import formats
from nullsight_core.formats.collection import parts_of
from nullsight_core.problem import Model, analyze
from nullsight_core.schemas import InputError, OperatorSpec
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.jobs import MODEL_SUFFIX
from nullsight_core.schemas.training import Collection, TrainingRecipe


def train_here(path: Path, recipe: TrainingRecipe, output: Path | None, checkpoint_seconds: float) -> None:
    gathered = gather(path)
    output = output or free_name(f"{path.stem}-{recipe.method}", MODEL_SUFFIX)
    check_outputs([output], gathered.files)
    for group in gathered.groups:
        _on_disk(group.operator)
    parts = parts_of(Collection(groups=tuple(gathered.groups)), lambda name: formats.read(Path(name)))
    checkpoint = output.with_name(f"{output.stem}.{_fingerprint(gathered, recipe)}.checkpoint")

    from nullsight_solvers import SolverError, train

    resume = _read_checkpoint(checkpoint)
    try:
        with progress_bar() as advance:
            model = train(
                parts,
                recipe,
                on_progress=advance,
                resume=resume,
                on_checkpoint=partial(_write_model, checkpoint),
                checkpoint_seconds=checkpoint_seconds,
            )
    except SolverError as error:
        raise Failure(error) from None
    _write_model(output, model)
    checkpoint.unlink(missing_ok=True)
    print_card(model.card)
    print_line("model", output)


def train_on(server: str, path: Path, recipe: TrainingRecipe, name: str | None, output: Path | None) -> None:
    check_outputs([output], gather(path).files)
    with Client(server) as client:
        with progress_bar() as advance:
            model = client.train(
                path, name=name, timeout=None, on_progress=advance, **recipe.model_dump(exclude_unset=True)
            )
        print_card(model.card)
        print_line("stored", f"{model.name}@{model.version} ({model.id})")
        if output:
            client.download_model(model, output)
            print_line("model", output)


def analyze_files(
    names: Sequence[str], shape: tuple[int, ...] | None, dimension: int | None, server: str | None
) -> Analysis:
    operators = [operator for name in names for operator in _operators_in(name)]
    if server is not None:
        with Client(server) as client:
            return client.analyze(*operators, shape=shape, dimension=dimension)
    specs = [formats.load_arrays(_on_disk(operator), lambda name: formats.read(Path(name))) for operator in operators]
    return analyze(specs, shape, dimension)


def _operators_in(name: str) -> Iterator[OperatorSpec | str]:
    path = Path(name)
    if not path.is_file():
        yield load_operator(name)
    elif isinstance(document := read_json(path), dict) and "groups" in document:
        yield from (group.operator for group in gather(path).groups)
    else:
        yield load_operator(path)


def _on_disk(operator: OperatorSpec | str) -> OperatorSpec:
    if isinstance(operator, str):
        raise InputError(f"operator: there is no file {operator!r}; a stored operator's name needs --server")
    return operator


def _fingerprint(gathered: Gathered, recipe: TrainingRecipe) -> str:
    """Of the recipe and of every byte of the collection, so that no other training takes up its checkpoint."""
    hasher = hashlib.sha256(recipe.model_dump_json().encode())
    hasher.update(str([len(group.measurements) for group in gathered.groups]).encode())
    for path in dict.fromkeys(map(file_of, gathered.files)):
        with path.open("rb") as stream:
            hasher.update(hashlib.file_digest(stream, "sha256").digest())
    return hasher.hexdigest()[:16]


def _read_checkpoint(path: Path) -> Model | None:
    from nullsight_core.formats.models import decode_model

    try:
        model = decode_model(path.read_bytes())
    except FileNotFoundError:
        return None
    except InputError:
        click.echo(f"Warning: {path} is damaged, so the training starts again", err=True)
        return None
    click.echo(f"Resuming at step {model.card.steps}, from {path}", err=True)
    return model


def _write_model(path: Path, model: Model) -> None:
    from nullsight_core.formats.models import encode_model

    with formats.replacing(path) as stream:
        stream.write(encode_model(model))

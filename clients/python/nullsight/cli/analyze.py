"""`nullsight analyze`: whether a prior can be learned through some operators."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nullsight.cli.options import remote_option

if TYPE_CHECKING:
    from nullsight_core.schemas import OperatorSpec


def _parse_shape(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(size) for size in text.split(","))
    except ValueError:
        raise click.BadParameter(f"expected sizes such as 256,256, not {text!r}") from None


@click.command()
@click.argument("names", metavar="OPERATOR...", nargs=-1, required=True)
@click.option("--shape", metavar="SIZES", callback=_parse_shape, help="The signal's, such as 256,256.")
@click.option("--dimension", type=int, metavar="K", help="The dimension of the set of signals, if you know it.")
@remote_option
def analyze(names: tuple[str, ...], shape: tuple[int, ...] | None, dimension: int | None, server: str | None) -> None:
    """Say, as JSON, whether a prior can be learned through these operators together.

    Each is a JSON spec, a collection, or with --server a stored name.
    """
    operators = [operator for name in names for operator in _operators_in(name)]
    if server is None:
        from nullsight.cli.local import analyze_here

        analysis = analyze_here(operators, shape, dimension)
    else:
        from nullsight import Client

        with Client(server) as client:
            analysis = client.analyze(*operators, shape=shape, dimension=dimension)
    click.echo(analysis.model_dump_json(indent=2))


def _operators_in(name: str) -> "Iterator[OperatorSpec | str]":
    from nullsight.collection import gather, read_json
    from nullsight.uploads import load_operator

    path = Path(name)
    if not path.is_file():
        yield load_operator(name)
    elif isinstance(document := read_json(path), dict) and "groups" in document:
        yield from (group.operator for group in gather(path).groups)
    else:
        yield load_operator(path)

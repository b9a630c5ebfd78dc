"""The options that several commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")

FILE = click.Path(path_type=Path, readable=False)
FOLDER = click.Path(path_type=Path, file_okay=False)


def _parse_settings(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"expected KEY=VALUE, not {pair!r}")
        try:
            settings[key] = json.loads(text)
        except ValueError:
            settings[key] = text
    return settings


set_option = click.option(
    "--set",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_settings,
    help="Fix one of the method's options instead of having it chosen. Repeatable.",
)
method_option = click.option("--method", metavar="NAME", help="The method.  [default: auto]")
effort_option = click.option("--effort", metavar="LEVEL", help="fast, balanced or best.  [default: balanced]")
axes_option = click.option("--axes", metavar="LETTERS", help="The input's axes, such as ZYX or YXC.")
seed_option = click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the REST API gives it.")
remote_option = click.option("--server", metavar="URL", help="Run on this service, with the key in NULLSIGHT_KEY.")
"""For a command that otherwise runs in its own process."""
server_option = click.option("--server", metavar="URL", help="[default: NULLSIGHT_URL, or the last `nullsight serve`]")
"""For a command that always needs a service."""
data_option = click.option(
    "--data", type=FOLDER, help="The folder for the service's state.  [default: NULLSIGHT_DATA, or ~/.nullsight]"
)


def validated(model: type[Model], options: Mapping[str, Any]) -> Model:
    """The options that were given, as a recipe. The defaults are the model's own."""
    from nullsight_core.schemas import validating

    with validating():
        return model.model_validate({name: value for name, value in options.items() if value is not None})

"""`nullsight reconstruct`: its options."""

import json
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path, readable=False)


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


method_options = click.option(
    "--set",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_settings,
    help="Fix one of the method's options instead of having it chosen. Repeatable.",
)
server_option = click.option("--server", metavar="URL", help="Run on this service, with the key in NULLSIGHT_KEY.")


@click.command()
@click.argument("measurement", type=FILE)
@click.option(
    "--operator",
    metavar="FILE|NAME",
    help="The instrument: a JSON spec, or with --server a stored name. Without it, the image is denoised.",
)
@click.option("--method", metavar="NAME", help="The method.  [default: auto]")
@click.option("--effort", metavar="LEVEL", help="fast, balanced or best.  [default: balanced]")
@method_options
@click.option(
    "--model",
    metavar="FILE|NAME",
    help="A trained model: a file, or with --server a stored name or `none`. A server finds one by itself.",
)
@click.option("--force", is_flag=True, help="Use the model even if it was trained for another operator.")
@click.option("--reference", type=FILE, help="The clean image, used only to score the result.")
@click.option("--axes", metavar="LETTERS", help="The measurement's axes, such as ZYX or YXC.")
@click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]")
@click.option("--peak", type=float, help="The peak of PSNR and SSIM.")
@click.option("-o", "--output", type=FILE, help="The result. Its extension picks the format.")
@click.option("--report", type=FILE, help="Also write the report, as JSON.")
@click.option("--figure", type=FILE, help="Also write the figure, as PNG.")
@click.option("--atoms", type=FILE, help="Also write the atoms that the method learned.")
@server_option
def reconstruct(
    measurement: Path,
    operator: str | None,
    model: str | None,
    reference: Path | None,
    output: Path | None,
    report: Path | None,
    figure: Path | None,
    atoms: Path | None,
    server: str | None,
    **recipe: Any,
) -> None:
    """Restore MEASUREMENT: a TIFF, NumPy, HDF5, FITS, MRC, NIfTI, DICOM or other file, or FILE:KEY."""
    from nullsight.cli.paths import default_output
    from nullsight.cli.run import Inputs, Outputs, run
    from nullsight_core.schemas import Recipe, validating

    with validating():
        checked = Recipe.model_validate({name: value for name, value in recipe.items() if value is not None})
    outputs = Outputs(output or default_output(measurement), report, figure, atoms)
    run(Inputs(measurement, operator, model, reference, checked), outputs, server)

"""`nullsight reconstruct`: one measurement, from files to files."""

from pathlib import Path
from typing import Any

import click

from nullsight.cli.options import (
    FILE,
    axes_option,
    effort_option,
    method_option,
    remote_option,
    seed_option,
    set_option,
    validated,
)


@click.command()
@click.argument("measurement", type=FILE)
@click.option(
    "--operator",
    metavar="FILE|NAME",
    help="The instrument: a JSON spec, or with --server a stored name. Without it, the image is denoised.",
)
@method_option
@effort_option
@set_option
@click.option(
    "--model",
    metavar="FILE|NAME",
    help="A trained model: a file, or with --server a stored name or `none`. A server finds one by itself.",
)
@click.option("--force", is_flag=True, help="Use the model even if it was trained for another operator.")
@click.option("--reference", type=FILE, help="The clean image, used only to score the result.")
@axes_option
@seed_option
@click.option("--peak", type=float, help="The peak of PSNR and SSIM.")
@click.option("-o", "--output", type=FILE, help="The result. Its extension picks the format.")
@click.option("--report", type=FILE, help="Also write the report, as JSON.")
@click.option("--figure", type=FILE, help="Also write the figure, as PNG.")
@click.option("--atoms", type=FILE, help="Also write the atoms that the method learned.")
@remote_option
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
    **given: Any,
) -> None:
    """Restore MEASUREMENT: a TIFF, NumPy, HDF5, FITS, MRC, NIfTI, DICOM or other file, or FILE:KEY."""
    from nullsight.cli.display import print_line, print_report
    from nullsight.cli.paths import Inputs, Outputs, default_output, save
    from nullsight_core.schemas import Recipe

    recipe, inputs = validated(Recipe, given), Inputs(measurement, operator, model, reference)
    outputs = Outputs(output or default_output(measurement), report, figure, atoms)
    outputs.check(inputs)
    if server is None:
        from nullsight.cli.local import reconstruct_here

        made = reconstruct_here(inputs, recipe, outputs)
    else:
        from nullsight.cli.remote import reconstruct_on

        made = reconstruct_on(server, inputs, recipe, outputs)
    if report:
        save(report, made.as_file())
    print_report(made)
    print_line("result", outputs.image)

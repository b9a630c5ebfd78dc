"""`nullsight simulate`: what an instrument would record of a clean image."""

import math
from pathlib import Path

import click

from nullsight.cli.reconstruct import FILE


@click.command()
@click.argument("clean", type=FILE)
@click.option("--operator", type=FILE, required=True, help="The instrument, as a JSON spec.")
@click.option(
    "--noise",
    type=click.FloatRange(0, math.inf, max_open=True),
    default=0.0,
    metavar="SIGMA",
    help="The standard deviation of added Gaussian noise, in the image's units.",
)
@click.option("--axes", metavar="LETTERS", help="The image's axes, such as ZYX or YXC.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0, help="Seeds the noise.")
@click.option("-o", "--output", type=FILE, required=True, help="The measurement. Its extension picks the format.")
def simulate(clean: Path, operator: Path, noise: float, axes: str | None, seed: int, output: Path) -> None:
    """Apply an operator and noise to the image CLEAN."""
    from nullsight.cli.display import print_line
    from nullsight.cli.paths import check_outputs, operator_files
    from nullsight_core import formats
    from nullsight_core.schemas import InputError

    format = formats.format_of(output)
    check_outputs([output], [clean, *operator_files(operator)])
    image, spec = formats.read(clean), formats.read_spec(operator)

    import nullsight_solvers

    measurement, axes = nullsight_solvers.simulate(image.array, spec, noise=noise, axes=axes or image.axes, seed=seed)
    if format == "png" and measurement.dtype.kind == "c":
        raise InputError(f"{output}: PNG cannot hold a complex measurement; use TIFF or NumPy")
    formats.write(output, measurement, axes, format)
    print_line("wrote", f"{output}, {'×'.join(map(str, measurement.shape))} ({axes})")

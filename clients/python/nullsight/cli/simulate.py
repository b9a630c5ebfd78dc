"""`nullsight simulate`: what an instrument would record of a clean image."""

import math
from pathlib import Path

import click

from nullsight.cli.options import FILE, axes_option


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
@axes_option
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0, help="Seeds the noise.")
@click.option("-o", "--output", type=FILE, required=True, help="The measurement. Its extension picks the format.")
def simulate(clean: Path, operator: Path, noise: float, axes: str | None, seed: int, output: Path) -> None:
    """Apply an operator and noise to the image CLEAN."""
    from nullsight.cli.local import simulate_here
    from nullsight.cli.paths import check_outputs, operator_files

    check_outputs([output], [clean, *operator_files(operator)])
    simulate_here(clean, operator, noise, axes, seed, output)

"""`nullsight demo`: the whole service, end to end, on a sample image."""

import tempfile
from pathlib import Path

import click

from nullsight.cli.options import FOLDER
from nullsight.cli.service import running_service

_KEPT = 0.5  # the share of pixels that are observed
_NOISE = 4.0  # grey levels of 255
_FILES = ("measurement.png", "reconstruction.png", "figure.png", "report.json")


@click.command()
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="nullsight-demo",
    show_default=True,
    help="The folder for the results.",
)
def demo(output: Path) -> None:
    """Start a service, and have it restore a damaged sample image."""
    import numpy as np
    from skimage import data

    from nullsight import Client, Mask
    from nullsight.cli.display import print_line, print_report, progress_bar
    from nullsight.cli.paths import check_outputs
    from nullsight_core import formats

    output.mkdir(parents=True, exist_ok=True)
    damaged, restored, figure, report = paths = [output / name for name in _FILES]
    check_outputs(paths, [])
    clean = data.camera()[60:316, 130:386]
    random = np.random.default_rng(0)
    mask = random.random(clean.shape) < _KEPT
    measurement = (mask * random.normal(clean, _NOISE)).astype(np.float32)
    formats.write(damaged, measurement, "YX", "png")

    click.echo("Starting a service, and sending it a noisy photograph with half its pixels missing.")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_service(Path(folder)) as (url, key),
        Client(url, key) as client,
    ):
        with progress_bar() as advance:
            result = client.reconstruct(
                measurement, Mask(mask=mask), method="cdl", reference=clean, on_progress=advance
            )
        result.save(restored)
        result.save_figure(figure)
        report.write_bytes(result.report.as_file())
        print_report(result.report)
    print_line("result", restored)
    print_line("figure", figure)

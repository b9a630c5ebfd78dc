"""The command: run the experiments, and write each one's figure and numbers."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import torch

from benchmarks.options import COMMAND_SETTINGS
from benchmarks.papers import atoms, pictures, plugged, poster, recovery, single, subspaces
from benchmarks.papers.plots import Page
from benchmarks.papers.study import Study, read_scale
from nullsight_core.schemas import InputError

EXPERIMENTS: dict[str, Callable[[Study], Page]] = {
    "1": recovery.figure_1,
    "2": recovery.figure_2,
    "3": partial(subspaces.at_mild_noise, "inpainting"),
    "4": partial(pictures.figure, "inpainting", 0.5, 0.0),
    "5": atoms.figure_5,
    "6": partial(subspaces.at_mild_noise, "deblurring"),
    "7": partial(pictures.figure, "deblurring", 0.3, 0.0),
    "8": atoms.figure_8,
    "A": recovery.figure_a,
    "B": partial(pictures.figure, "inpainting", 0.5, 0.1),
    "C": partial(subspaces.at_every_noise, "inpainting", single),
    "D": partial(subspaces.at_every_noise, "inpainting", plugged),
    "E": partial(subspaces.at_every_noise, "deblurring", single),
    "F": partial(subspaces.at_every_noise, "deblurring", plugged),
    "G": atoms.figure_g,
    "phase": poster.phase,
    "inpainting": partial(poster.table, "inpainting"),
    "mri": partial(poster.table, "mri"),
}


@click.command(context_settings=COMMAND_SETTINGS)
@click.argument("experiments", nargs=-1, type=click.Choice(list(EXPERIMENTS), case_sensitive=False))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The folder with flowers.png, mnist.npz, photos160.npz and brain256.npz, at any depth.",
)
@click.option(
    "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="For figures and numbers."
)
@click.option("--scale", type=click.Choice(["reduced", "paper"]), default="reduced")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--set", "changes", multiple=True, metavar="SWEEP.KEY=VALUE", help="Change a setting of the scale.")
def main(
    experiments: tuple[str, ...], data: Path, output: Path, scale: str, device: str, changes: tuple[str, ...]
) -> None:
    """Reproduce figures of the first paper, or the poster's plot and tables; by default all of them.

    Points that the output folder already holds are not computed again.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise click.UsageError("--device: torch finds no GPU")
    try:
        study = Study(data, output, read_scale(scale, changes), torch.device(device))
        for name in experiments or EXPERIMENTS:
            started, stem = time.process_time(), output / f"figure-{name}"
            EXPERIMENTS[name](study).save(stem)
            click.echo(f"{stem}.png  {time.process_time() - started:.0f} CPU s")
    except InputError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.papers")

"""The benchmark command. Numerical libraries are imported late, once the thread count is set."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from benchmarks.options import COMMAND_SETTINGS, comma_list
from benchmarks.table import markdown

if TYPE_CHECKING:
    from benchmarks.cases import Case
    from benchmarks.timing import Entrant

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@click.command(context_settings=COMMAND_SETTINGS)
@click.option("--methods", default="tv,cdl", callback=comma_list(), help="Ours, each METHOD[:EFFORT]; or none.")
@click.option(
    "--peers",
    default="skimage",
    callback=comma_list(),
    help="Of skimage, deepinv-tv, sporco-cdl, bm3d and dip-original; or all, or none.",
)
@click.option("--images", type=_FOLDER, help="Make the cases from these pictures, not scikit-image's samples.")
@click.option("--cases", type=_FOLDER, help="Ready cases: TASK/IMAGE/{measurement.npy,operator.json,truth.npy}.")
@click.option("--names", default="", callback=comma_list(), help="Only these images.")
@click.option("--tasks", default="", callback=comma_list(), help="Only these tasks.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the masks, kernels and noise.")
@click.option("--size", type=click.IntRange(32), default=256, help="The side of scikit-image's samples.")
@click.option("--threads", type=click.IntRange(1), default=1, help="For every entrant alike.")
@click.option("--device", default="cpu", help="Where our methods run, such as cuda. The peers use the processor.")
@click.option("--choices", is_flag=True, help="Also sweep each of our methods' own parameter, with the truth in hand.")
@click.option("--output", type=click.File("a", lazy=False), help="Append a line of JSON for each result.")
@click.option("--include", type=click.File(), multiple=True, help="Add an earlier output's lines to the table.")
def main(
    methods: list[str],
    peers: list[str],
    images: Path | None,
    cases: Path | None,
    names: list[str],
    tasks: list[str],
    seed: int,
    size: int,
    threads: int,
    device: str,
    choices: bool,
    output: TextIO | None,
    include: tuple[TextIO, ...],
) -> None:
    """Run nullsight and its peers on the same cases, and print a table. Lists are separated by commas."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    from benchmarks.run import run
    from nullsight_core.schemas import InputError

    try:
        rows = [json.loads(line) for file in include for line in file if line.strip()]
        chosen = _cases(images, cases, names, tasks, seed, size)
        entrants = _entrants(methods, peers, device, choices)
    except (InputError, json.JSONDecodeError) as error:
        raise click.UsageError(str(error)) from None
    for row in run(entrants, chosen):
        rows.append(row | {"threads": threads, "device": device, "seed": None if cases else seed})
        score = "" if row["psnr"] is None else f"{row['psnr']:.2f} dB, "
        click.echo(f"{row['task']}/{row['image']} {row['name']}: {score}{row['cpu_seconds']:.2f} s", err=True)
        if output:
            click.echo(json.dumps(rows[-1]), file=output)
    click.echo(markdown(rows))


def _cases(
    images: Path | None, ready: Path | None, names: list[str], tasks: list[str], seed: int, size: int
) -> "list[Case]":
    from benchmarks import cases

    if images and ready:
        raise click.UsageError("give --images or --cases, not both")
    if ready:
        return list(cases.read_cases(ready, names, tasks))
    scenes = cases.folder_scenes(images, names) if images else cases.sample_scenes(names, size)
    return list(cases.generate(scenes, tasks, seed))


def _entrants(methods: list[str], names: list[str], device: str, choices: bool) -> "list[Entrant]":
    from benchmarks import ours, peers

    entrants = []
    for method in (method for method in methods if method != "none"):
        entrants += ours.entrants(method, device, choices)
    for name in peers.PEERS if names == ["all"] else [name for name in names if name != "none"]:
        if name not in peers.PEERS:
            raise click.UsageError(f"unknown peer {name!r}; choose from {', '.join(peers.PEERS)}")
        try:
            entrants.append(peers.entrant(name))
        except ModuleNotFoundError as error:
            raise click.UsageError(f'{name} needs {error.name}: pip install ".[server,peers]"') from None
    return entrants


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")

"""Reconstruct real measurements with nothing but their operator specs, and score them.

python -m benchmarks.lab FOLDER SCORER OUTPUT

Each case is a folder of FOLDER with a measurement.* and an operator.json. SCORER is a Python script that takes a
case's name and a result, prints its figures and fails on a miss. It is given the cases that it names.
OUTPUT gets each result, its report and its figure.
"""

import subprocess
import sys
from pathlib import Path

import click
import numpy as np

from benchmarks.timing import Stopwatch
from nullsight_core import formats
from nullsight_core.figures import draw_figure
from nullsight_core.problem import Result
from nullsight_core.schemas import Recipe
from nullsight_solvers import reconstruct


def solve(case: Path, seed: int) -> tuple[Result, Stopwatch]:
    with Stopwatch() as watch:
        measurement = formats.read(next(case.glob("measurement.*")))
        spec = formats.read_spec(case / "operator.json")
        result = reconstruct(measurement.array, spec, Recipe(axes=measurement.axes, seed=seed), device="cpu")
    return result, watch


def score(scorer: Path, name: str, result: Path) -> tuple[str, str]:
    """The verdict, and the scorer's figures."""
    if name not in scorer.read_text():
        return "unscored", ""
    run = subprocess.run([sys.executable, scorer, name, result], capture_output=True, text=True, check=False)
    return "MISSED" if run.returncode else "met", (run.stdout.removeprefix(name) + run.stderr).strip()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("scorer", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.option("--case", "names", multiple=True, help="Only this case; may be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(folder: Path, scorer: Path, output: Path, names: tuple[str, ...], seed: int) -> None:
    cases = {path.parent.name: path.parent for path in sorted(folder.glob("*/operator.json"))}
    if not cases or set(names) - cases.keys():
        raise click.UsageError(f"the cases in {folder} are: {', '.join(cases) or 'none'}")
    output.mkdir(parents=True, exist_ok=True)
    verdicts = []
    for name in names or cases:
        result, watch = solve(cases[name], seed)
        np.save(output / f"{name}.npy", result.image)
        (output / f"{name}.json").write_text(result.report.model_dump_json(indent=1))
        (output / f"{name}.png").write_bytes(draw_figure(result))
        verdict, figures = score(scorer, name, output / f"{name}.npy")
        verdicts.append(verdict)
        click.echo(f"{verdict:9}{name:22}{watch.cpu:5.0f} CPU s  {figures}")
    sys.exit("MISSED" in verdicts)


if __name__ == "__main__":
    main()

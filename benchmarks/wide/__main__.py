"""Time methods through operators, at several sizes, by several routes. Lists are separated by commas. For Linux.

Each combination first runs once, untimed, on a tiny input. `moi`, and `dictionary` through a matrix, use a model
that is briefly trained on other scenes: its time is that of any such model, and its PSNR is not.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TextIO, get_args

import click
import numpy as np

from benchmarks.options import COMMAND_SETTINGS, comma_list
from benchmarks.table import Row
from benchmarks.timing import Stopwatch
from benchmarks.wide.inputs import OPERATORS, Size, make, suits
from benchmarks.wide.routes import COMMAND, ROUTES, Job, Service
from benchmarks.wide.tables import markdown
from nullsight_core.problem import Model, Part
from nullsight_core.schemas import MethodName, Recipe
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers import train

_TINY = {"YX": Size("32x32"), "YXC": Size("32x32x3"), "ZYX": Size("16x16x16")}
_TRAINING_SCENES, _TRAINING_STEPS = 6, 10


@click.command(help=__doc__, context_settings=COMMAND_SETTINGS)
@click.option("--methods", default=",".join(get_args(MethodName)), callback=comma_list(get_args(MethodName)))
@click.option("--operators", default=",".join(OPERATORS), callback=comma_list(OPERATORS))
@click.option("--sizes", default="64x64", callback=comma_list(), help="Such as 640x640, 256x256x3 or 16x64x64.")
@click.option("--routes", default="library", callback=comma_list(ROUTES), help=f"Of {', '.join(ROUTES)}.")
@click.option("--effort", type=click.Choice(["fast", "balanced", "best"]), default="fast")
@click.option("--repeats", type=click.IntRange(1), default=1, help="The routes take turns, and medians are given.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--start-up", is_flag=True, help="Also time `nullsight --help` and a remote command.")
@click.option("--output", type=click.File("a", lazy=False), help="Append a line of JSON for each result.")
def main(
    methods: list[str],
    operators: list[str],
    sizes: list[str],
    routes: list[str],
    effort: str,
    repeats: int,
    seed: int,
    start_up: bool,
    output: TextIO | None,
) -> None:
    rows = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        service = Service(stack, folder / "service")
        for operator, method, size in product(operators, methods, map(Size, sizes)):
            if not suits(operator, size):
                continue
            _warm_up(operator, method, size.axes, tuple(routes), seed, folder, service)
            for row in _measure(_job(operator, method, size, effort, seed, folder), routes, repeats, service):
                rows.append(row)
                click.echo(json.dumps(row), file=output, err=True)
        click.echo(markdown(rows))
        if start_up:
            click.echo("\n".join(["", *_start_up(service)]))


def _measure(job: Job, routes: list[str], repeats: int, service: Service) -> Iterator[Row]:
    turns = [[ROUTES[route](job, service) for route in routes] for _ in range(repeats)]
    name = {"operator": job.case.task, "method": job.recipe.method, "size": job.case.image}
    for route, runs in zip(routes, zip(*turns, strict=True), strict=True):
        image, first = runs[0]
        costs = {key: median(cost[key] for _, cost in runs) for key in first}
        yield name | {"effort": job.recipe.effort, "route": route, "psnr": job.case.psnr(image), **costs}


def _job(operator: str, method: str, size: Size, effort: str, seed: int, folder: Path) -> Job:
    case, axes = make(operator, size, seed)
    model = None
    if method == "moi" or (method == "dictionary" and operator == "matrix"):
        model = _model(operator, method, size if operator == "matrix" else _TINY[size.axes], seed)
    recipe = Recipe.model_validate({"method": method, "effort": effort, "axes": axes, "force": model is not None})
    return Job(case, recipe, model, folder)


@cache
def _warm_up(
    operator: str, method: str, axes: str, routes: tuple[str, ...], seed: int, folder: Path, service: Service
) -> None:
    job = _job(operator, method, _TINY[axes], "fast", seed, folder)
    for route in routes:
        if route != "command":
            ROUTES[route](job, service)


@cache
def _model(operator: str, method: str, size: Size, seed: int) -> Model:
    made = [make(operator, size, seed, number + 1) for number in range(_TRAINING_SCENES)]
    (first, axes), frames = made[0], np.stack([case.measurement for case, _ in made])
    recipe = {"method": method, "force": True, "options": {"steps": _TRAINING_STEPS}}
    return train([Part(operator, first.spec, lambda: (frames, f"N{axes}"))], TrainingRecipe.model_validate(recipe))


def _start_up(service: Service) -> Iterator[str]:
    url, key = service.address
    for arguments in (["--help"], ["jobs", "list"]):
        watches = [Stopwatch() for _ in range(9)]
        for watch in watches:
            with watch:
                environment = os.environ | {"NULLSIGHT_URL": url, "NULLSIGHT_KEY": key}
                subprocess.run([COMMAND, *arguments], env=environment, check=True, capture_output=True)
        yield f"nullsight {' '.join(arguments)}: {median(watch.wall for watch in watches):.3f} s"


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.wide")

"""Train on a collection's measurements, and score the models on signals that they have not seen."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import torch

from benchmarks import peers
from benchmarks.cases import Case
from benchmarks.options import COMMAND_SETTINGS
from benchmarks.timing import measure
from benchmarks.training_sets import SETTINGS, make, sparse_signals
from nullsight_core.problem import Model, Part
from nullsight_core.schemas import InputError, Recipe
from nullsight_core.schemas.training import TRAINING_OPTIONS, TrainingRecipe
from nullsight_solvers import reconstruct, train
from nullsight_solvers.coding import recovery_score
from nullsight_solvers.training import trainer

Scores = dict[str, Any]
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
# What each setting compares: a peer, or METHOD[,OPTION=VALUE].
_ENTRANTS = {
    "digits": ["pseudoinverse", "moi"],
    "photos": ["skimage", "moi", "moi,loss=supervised"],
    "brain": ["tv", "moi", "moi,loss=splitting", "moi,loss=supervised"],
    "photos-20db": ["tv", "pnp", "pnp,loss=supervised"],
    "photos-blur": ["tv", "pnp", "pnp,preset=paper", "moi"],
    "sparse": ["dictionary"],
}


@click.command(context_settings=COMMAND_SETTINGS)
@click.argument("setting", type=click.Choice(list(_ENTRANTS)))
@click.argument("entrants", nargs=-1)
@click.option(
    "--data",
    type=_FOLDER,
    default=".",
    help=f"The folder with {', '.join(dict.fromkeys(setting.file for setting in SETTINGS.values()))}.",
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=300.0, help="Each training's budget.")
@click.option("--cpu-time", is_flag=True, help="Count the budget in CPU seconds, which a busy machine does not change.")
@click.option("--operators", type=click.IntRange(1), help="Instead of the setting's own number.")
@click.option("--tests", type=click.IntRange(1), default=200, help="The most test signals to score.")
@click.option("--images", type=_FOLDER, help="Also score on the middles of these pictures.")
@click.option("--force", is_flag=True, help="Train even if no prior can be learned.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(
    setting: str,
    entrants: tuple[str, ...],
    data: Path,
    seconds: float,
    cpu_time: bool,
    operators: int | None,
    tests: int,
    images: Path | None,
    force: bool,
    seed: int,
) -> None:
    """Print a line of JSON for each entrant: METHOD[,OPTION=VALUE], skimage or deepinv-moi."""
    clock = time.process_time if cpu_time else time.monotonic
    recipe = TrainingRecipe(seconds=seconds, seed=seed, force=force)
    if setting == "sparse":
        parts, atoms = sparse_signals(operators, seed)
        cases, score = [], partial(_recovery, parts, atoms)
    else:
        parts, cases = make(setting, data, operators, tests, seed, images)
        score = partial(_reconstruction, cases)
    for name in entrants or _ENTRANTS[setting]:
        if name == "deepinv-moi":
            from benchmarks.peers import deepinv_moi

            scores = deepinv_moi.scores(parts, cases, seconds, clock)
        elif name in peers.PEERS:
            scores = _means(cases, [measure(peers.entrant(name), case)["psnr"] for case in cases])
        else:
            with patch.object(trainer, "monotonic", clock):
                scores = _ours(name, parts, recipe, score)
        click.echo(json.dumps({"setting": setting, "operators": len(parts), "name": name, **scores}))


def _ours(
    name: str, parts: Sequence[Part], recipe: TrainingRecipe, score: Callable[[Recipe, Model | None], Scores]
) -> Scores:
    method, *pairs = name.split(",")
    options = dict(pair.split("=", 1) for pair in pairs)
    if method not in TRAINING_OPTIONS:
        return score(Recipe.model_validate({"method": method, "options": options}), None)
    try:
        model = train(parts, TrainingRecipe.model_validate(dict(recipe) | {"method": method, "options": options}))
    except InputError as error:
        return {"refused": str(error)}
    loop = {"preset": options["preset"]} if method == "pnp" and "preset" in options else {}
    spent = {"steps": model.card.steps, "seconds": model.card.seconds, "threads": torch.get_num_threads()}
    return spent | score(Recipe(method=model.card.method, options=loop), model)


def _reconstruction(cases: Sequence[Case], recipe: Recipe, model: Model | None) -> Scores:
    """Mean PSNRs: clipped as in the other benchmarks, and the report's own in the operator's kernel."""
    results = [reconstruct(case.measurement, case.spec, recipe, reference=case.truth, model=model) for case in cases]
    in_kernel = [psnr.kernel for result in results if (psnr := result.report.psnr) and psnr.kernel is not None]
    psnrs = [case.psnr(result.image) for case, result in zip(cases, results, strict=True)]
    return _means(cases, psnrs) | {"kernel_psnr": fmean(in_kernel) if in_kernel else None}


def _means(cases: Sequence[Case], psnrs: Sequence[float]) -> Scores:
    """Over the setting's own test signals, and apart over any other pictures."""
    groups = defaultdict(list)
    for case, psnr in zip(cases, psnrs, strict=True):
        groups["psnr" if case.task in SETTINGS else "other_psnr"].append(psnr)
    return {name: fmean(values) for name, values in groups.items()}


def _recovery(parts: Sequence[Part], truth: np.ndarray, recipe: Recipe, model: Model | None) -> Scores:
    """The recovery score, and the largest share of an atom's energy that no operator sees."""
    if model is None:
        raise click.UsageError(f"{recipe.method} learns no dictionary")
    atoms, stacked = model.weights["weight"][:, 0], np.vstack([dict(part.spec)["matrix"] for part in parts])
    unseen = atoms - atoms @ np.linalg.pinv(stacked) @ stacked
    return {
        "recovery": recovery_score(atoms, truth),
        "kernel_energy": float(((unseen**2).sum(1) / (atoms**2).sum(1)).max()),
    }


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.training")

"""The product's trainer and networks, at the sizes that a scale asks for."""

from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

from benchmarks.papers.study import Study
from nullsight_core.problem import Model, Part
from nullsight_core.schemas import Array, OperatorSpec
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers.networks import skipnet
from nullsight_solvers.randomness import repeatable
from nullsight_solvers.training import pnp
from nullsight_solvers.training.trainer import Run

# Steps end a training here, never the clock.
_NO_DEADLINE = 1e9


def part(spec: OperatorSpec, measurements: Array, references: Array | None = None) -> Part:
    """Only supervised training reads the references."""
    axes = "NX" if measurements.ndim == 2 else "NYX"
    return Part("measurements", spec, lambda: (measurements, axes), None if references is None else lambda: references)


def fit(
    study: Study,
    parts: Sequence[Part],
    method: str,
    seed: int = 0,
    adjust: Callable[[Any], None] | None = None,
    **options: Any,
) -> Model:
    """`nullsight_solvers.train`, forced, and keeping the last weights. `adjust` may change the learner first."""
    recipe = TrainingRecipe(method=method, seconds=_NO_DEADLINE, options=options, seed=seed, force=True)
    with repeatable(study.device):
        run = Run(parts, recipe, study.device)
        run.held.clear()  # validation would cost a third of a short training
        if adjust:
            adjust(run.learner)
        while not run.step():
            pass
        return run.model()


def skipnet_of(width: int) -> Any:
    """A context in which the paper's DIP has so many channels."""
    return patch.object(skipnet, "_WIDTH", width)


def dncnn_of(width: int, layers: int) -> Any:
    """A context in which the paper's DnCNN has this size."""
    return patch.multiple(pnp, _PAPER_WIDTH=width, _PAPER_LAYERS=layers)

"""A trained model, and whether it fits a problem."""

import hashlib
from dataclasses import dataclass

import numpy as np

from nullsight_core.problem.arrays import digest
from nullsight_core.problem.plan import steps_of
from nullsight_core.problem.problem import Problem
from nullsight_core.schemas import Array, InputError, OperatorSpec, Recipe
from nullsight_core.schemas.models import ModelCard

# The kinds of model that each method can use.
USABLE: dict[str, tuple[str, ...]] = {
    "auto": ("moi", "pnp"),
    "moi": ("moi",),
    "pnp": ("pnp",),
    "cdl": ("cdl",),
    "dictionary": ("dictionary",),
}


@dataclass(frozen=True, eq=False)
class Model:
    """The solvers keep the network of a recent `Model` object ready on the device."""

    card: ModelCard
    weights: dict[str, Array]


def operator_key(spec: OperatorSpec) -> str:
    """The same for the same instrument, whatever its noise and background, and however its arrays were saved."""

    def canonical(field: str, array: Array | str) -> str:
        values = np.asarray(array).squeeze()
        return digest(values != 0 if field == "mask" else values.astype(np.complex64) + 0)

    steps = (step.map_arrays(canonical) for step in steps_of(spec))
    texts = (step.kind + step.model_dump_json(exclude={"noise", "background"}, exclude_defaults=True) for step in steps)
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:32]


def check_model(card: ModelCard | None, spec: OperatorSpec, problem: Problem, recipe: Recipe) -> None:
    """Raise `InputError` unless the recipe can run with this model, or with none."""
    if card is None:
        if recipe.method == "moi":
            raise InputError("model: moi needs a model that was trained for this operator; train one first")
        if recipe.method == "dictionary" and problem.geometry.is_dense:
            raise InputError("model: through a matrix, dictionary cannot learn from one measurement; train a model")
    elif reason := misfit(card, spec, problem, recipe):
        raise InputError(f"model: {reason}")


def misfit(card: ModelCard, spec: OperatorSpec, problem: Problem, recipe: Recipe) -> str | None:
    """Why the model cannot be used, if it cannot."""
    wanted, signal = card.architecture, problem.geometry.signal
    is_complex = np.iscomplexobj(problem.measurement)
    channels = signal.channels * (1 + is_complex)
    if card.method not in USABLE.get(recipe.method, ()):
        return f"a {card.method} model is of no use to the method {recipe.method}"
    if (wanted.channels, wanted.is_complex, wanted.dimensions) != (channels, is_complex, len(signal.spatial)):
        trained = _describe(wanted.channels, wanted.is_complex, wanted.dimensions)
        return f"it takes {trained}, not {_describe(channels, is_complex, len(signal.spatial))}"
    if wanted.signal_shape not in (None, problem.geometry.scene[0].spatial):
        return f"it takes signals of shape {wanted.signal_shape}, not {signal.spatial}"
    if not recipe.force and operator_key(spec) not in card.operators:
        return "it was trained for another operator; set force to use it all the same"
    return None


def _describe(channels: int, is_complex: bool, dimensions: int) -> str:
    return f"{dimensions}D signals with {channels // (1 + is_complex)} {'complex' if is_complex else 'real'} channel(s)"

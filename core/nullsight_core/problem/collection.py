"""A collection of measurements, read a file at a time, and the checks made before training on it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from nullsight_core.problem.analysis import judge
from nullsight_core.problem.arrays import digest
from nullsight_core.problem.axes import Shape
from nullsight_core.problem.coverage import View
from nullsight_core.problem.models import operator_key
from nullsight_core.problem.problem import Problem, build_problem
from nullsight_core.schemas import Array, InputError, OperatorSpec, Recipe
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.training import MoiTraining, TrainingRecipe

# The most values in a signal that a fully connected layer, or an atom, takes whole.
LARGEST_VECTOR = 2**14


@dataclass(frozen=True)
class Part:
    """One file of a collection."""

    name: str
    """For error messages."""
    spec: OperatorSpec
    """Resolved."""
    load: Callable[[], tuple[Array, str | None]]
    """Reads the measurements and their axes. It is called again whenever they are needed again."""
    load_reference: Callable[[], Array] | None = None

    def problem(self, with_reference: bool = False) -> Problem:
        measurement, axes = self.load()
        try:
            if with_reference and self.load_reference is None:
                raise InputError("supervised training needs references")
            reference = self.load_reference() if with_reference and self.load_reference else None
            return build_problem(measurement, self.spec, Recipe(axes=axes), reference)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


@dataclass(frozen=True)
class Survey:
    items: tuple[int, ...]
    """How many measurements each part holds."""
    keys: tuple[str, ...]
    """Each part's `operator_key`."""
    analysis: Analysis
    """For the commonest size of signal."""
    shape: Shape | None
    """Of all that the operators see of a signal, if that is always the same."""


def survey(parts: Sequence[Part], recipe: TrainingRecipe) -> Survey:
    """Read every file once, and raise `InputError` for whatever would make the training fail or be useless."""
    options = recipe.method_options()
    known: dict[int, str] = {}  # a matrix is slow to hash, and many parts share one
    views: dict[tuple[str, Shape], View] = {}
    masks: dict[Shape, dict[str, int]] = {}
    sizes: Counter[Shape] = Counter()
    items, keys, scenes, first = [], [], set(), None
    for part in parts:
        problem = part.problem(options.loss == "supervised")
        geometry, shape = problem.geometry, problem.geometry.signal.spatial
        kind = (geometry.signal.channels, np.iscomplexobj(problem.measurement), len(shape), geometry.is_image)
        first = first or kind
        if problem.reference is not None and not np.isfinite(problem.reference).all():
            raise InputError(f"{part.name}: its reference holds NaN or infinite values")
        if kind != first:
            raise InputError(
                f"{part.name}: differs from {parts[0].name} in its channels, dimensions or kind of operator"
            )
        if id(part.spec) not in known:
            known[id(part.spec)] = operator_key(part.spec)
        key = known[id(part.spec)]
        observed = problem.observed[:, np.argmin([channel.sum() for channel in problem.observed[0]])]
        for mask in observed[:1] if (observed == observed[0]).all() else observed:
            masks.setdefault(shape, {})[key + digest(mask)] = int(mask.sum())
        view = views.setdefault((key, shape), View(replace(geometry, sampled=np.ones(1, bool)), observed[0].copy()))
        view.observed[...] |= observed.any(0)
        sizes[shape] += len(observed)
        items.append(len(observed))
        keys.append(key)
        scenes.add(geometry.scene[0].spatial)
    shape = sizes.most_common(1)[0][0]
    counts = list(masks[shape].values())
    analysis = judge([view for (_, size), view in views.items() if size == shape], len(counts), float(np.mean(counts)))
    if not analysis.learnable and not recipe.force:
        raise InputError(f"collection: {analysis.verdict} Set force to train all the same.")
    takes_vectors = recipe.method == "dictionary" and geometry.is_dense
    if takes_vectors or (isinstance(options, MoiTraining) and options.network == "mlp"):
        _check_vectors(sorted(scenes), kind[0])
    return Survey(tuple(items), tuple(keys), analysis, scenes.pop() if len(scenes) == 1 else None)


def _check_vectors(shapes: list[Shape], channels: int) -> None:
    if len(shapes) > 1:
        raise InputError(f"collection: this model takes signals of one size, not {shapes[0]} and {shapes[1]}")
    if channels * prod(shapes[0]) > LARGEST_VECTOR:
        raise InputError(f"collection: this model takes signals of at most {LARGEST_VECTOR} values, not {shapes[0]}")

"""Whether a prior can be learned through a set of operators.

The conditions are those of "Unsupervised learning from incomplete measurements for inverse problems" (Tachella,
Chen and Davies 2022). The sparsity bound is that of compressed sensing (Foucart and Rauhut 2013).
"""

from collections.abc import Iterator, Sequence
from math import ceil, e, prod
from typing import Any, Literal

import numpy as np

from nullsight_core.problem.axes import SPATIAL, Shape
from nullsight_core.problem.coverage import Coverage, View, cover
from nullsight_core.problem.geometry import fit_to_measurement
from nullsight_core.problem.models import operator_key
from nullsight_core.problem.plan import check_size, plan, signal_dimensions, steps_of
from nullsight_core.problem.stages import Filter
from nullsight_core.schemas import Array, Finding, InputError, Matrix, OperatorSpec
from nullsight_core.schemas.analysis import Analysis, Unseen

_EXAMPLES = 16
# The side of the signal when neither the caller nor an operator gives one, by its dimensions.
_USUAL_SIDE = {1: 1024, 2: 256, 3: 64}
_FIXES = {
    "pixels": "masks that observe those pixels",
    "frequencies": "operators that pass those frequencies",
    "directions": "more operators, or more measurements in each",
}
_ASSUMPTIONS = {
    "shifts": "the same things appear anywhere in the frame",
    "rotations": "the same things appear at any angle",
    "scale": "small things look like large ones",
}


def analyze(specs: Sequence[OperatorSpec], shape: Shape | None = None, dimension: int | None = None) -> Analysis:
    """`shape` is the signal's, without channels; `dimension` is that of the set of signals."""
    distinct = list({operator_key(spec): spec for spec in specs}.values())
    shape = shape or next(filter(None, map(_own_shape, distinct)), None)
    if shape is None:
        count = signal_dimensions(distinct[0]) or 2
        shape = (_USUAL_SIDE[count],) * count
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise InputError(f"shape: expected one to three positive sizes, not {shape}")
    check_size(shape)
    views = [_view(spec, shape) for spec in distinct]
    if len(shapes := {view.geometry.signal.spatial for view in views}) > 1:
        raise InputError(f"shape: the operators take signals of different shapes, {sorted(shapes)}")
    return judge(views, len(views), float(np.mean([view.observed.sum() for view in views])), dimension)


def judge(views: Sequence[View], operators: int, m: float, dimension: int | None = None) -> Analysis:
    """`operators` may be more than the views, where a view pools the holes of many measurements."""
    shape = views[0].geometry.signal.spatial
    n, coverage = prod(shape), cover(views)
    if dimension is not None and not 0 < dimension <= n:
        raise InputError(f"dimension: must be between 1 and the signal's {n} values, not {dimension}")
    symmetry = _symmetry(views, coverage) if coverage.rank < n else None
    facts: dict[str, Any] = {
        "shape": shape,
        "n": n,
        "operators": operators,
        "m": m,
        "rank": coverage.rank,
        "rank_is_exact": coverage.is_exact,
        "unseen": _unseen(coverage, n),
        "necessary_m": n / operators,
        "sufficient_m": None if dimension is None else dimension + n / operators,
        "max_sparsity": _max_sparsity(min(m, coverage.rank), n),  # a blur's samples are not all independent
        "symmetry": symmetry,
        "learnable": coverage.rank == n or symmetry is not None,
    }
    draft = Analysis(**facts, verdict="", findings=[])
    return Analysis(**facts, verdict=_verdict(draft), findings=list(_findings(draft)))


def _own_shape(spec: OperatorSpec) -> Shape | None:
    for step in steps_of(spec):
        if isinstance(step, Matrix):
            return step.signal_shape or np.shape(step.matrix)[1:]
        if isinstance(mask := getattr(step, "mask", None), np.ndarray):
            return mask.shape[:-1] if mask.ndim > 2 and mask.shape[-1] == 3 else mask.shape
    return None


def _view(spec: OperatorSpec, shape: Shape) -> View:
    for stage in plan(spec, len(shape)):
        if isinstance(stage, Filter) and stage.boundary == "unknown":  # the frame keeps its size
            shape = tuple(max(size // factor, 1) for size, factor in zip(shape, stage.factor, strict=True))
        else:
            shape = stage.measured_shape(shape)
    geometry = fit_to_measurement(spec, shape, SPATIAL[-len(shape) :])
    return View(geometry, geometry.sampled[0, 0])


def _symmetry(views: Sequence[View], coverage: Coverage) -> Literal["shifts", "rotations", "scale"] | None:
    """A transform helps only if it moves what is unseen into what is seen, so shifts do nothing for a blur."""
    geometry = views[0].geometry
    stages = [stage for view in views for stage in view.geometry.stages]
    if any(view.geometry.is_dense for view in views):
        return None
    if all(view.geometry.is_image for view in views):
        is_coarser = any(isinstance(stage, Filter) and max(stage.factor) > 1 for stage in stages)
        lacks_band = coverage.space == "frequencies" and coverage.seen is not None and not coverage.seen.all()
        return "scale" if is_coarser or lacks_band else "shifts"
    if coverage.seen is None:
        return "rotations" if len(geometry.signal.spatial) > 1 else None
    if coverage.seen.ndim > 1:
        rings = np.rint(_radius(coverage.seen.shape) * min(coverage.seen.shape[-2:]) / 2).astype(int)
        if np.isin(np.arange(min(coverage.seen.shape[-2:]) // 4), rings[coverage.seen]).all():
            return "rotations"
    return "scale" if coverage.seen.flat[0] else None


def _radius(shape: Shape) -> Array:
    return np.sqrt(sum(line**2 for line in np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij", sparse=True)))


def _unseen(coverage: Coverage, n: int) -> Unseen:
    if coverage.seen is None or coverage.seen.all():
        return Unseen(
            space=coverage.space if coverage.rank == n else "directions", count=n - coverage.rank, examples=[]
        )
    shape, missed = coverage.seen.shape, np.flatnonzero(~coverage.seen)
    if coverage.space == "pixels":
        examples = np.transpose(np.unravel_index(missed[:_EXAMPLES], shape))
    else:
        lowest = missed[np.argsort(_radius(shape).flat[missed], kind="stable")[:_EXAMPLES]]
        indices = zip(np.unravel_index(lowest, shape), shape, strict=True)
        examples = np.transpose([np.fft.fftfreq(size)[index] for index, size in indices])
    return Unseen(space=coverage.space, count=len(missed), examples=examples.tolist())


def _max_sparsity(m: float, n: int) -> int:
    if m >= n:
        return n
    sparsities = np.arange(1, max(int(n / e), 1) + 1)  # past n/e the bound falls again, and means nothing
    return int((2 * sparsities * np.log(n / sparsities) <= m).sum())


def _verdict(analysis: Analysis) -> str:
    n, rank, unseen = analysis.n, analysis.rank, analysis.unseen
    if rank == n:
        sure = "see" if analysis.rank_is_exact else "make enough measurements to see"
        return f"A prior can be learned: together the operators {sure} all {n} dimensions of the signal."
    seen = f"{'' if analysis.rank_is_exact else 'at most '}{rank} of the signal's {n} dimensions"
    gap = f"the operators see {seen}, and none sees {unseen.count} {unseen.space}"
    fix = f"add {_FIXES[unseen.space]}"
    if analysis.m < analysis.necessary_m:
        fix += f"; at {analysis.m:.0f} measurements each, that takes at least {ceil(n / analysis.m)} operators"
    if analysis.symmetry:
        return (
            f"A prior can be learned with the help of {analysis.symmetry}: {gap}. Training assumes that "
            f"{_ASSUMPTIONS[analysis.symmetry]}. To do without that, {fix}."
        )
    return f"No prior can be learned: {gap}, and no symmetry makes up for it. To fix this, {fix}."


def _findings(analysis: Analysis) -> Iterator[Finding]:
    if analysis.rank < analysis.n:
        yield Finding(code="symmetry_assumed" if analysis.symmetry else "rank_deficient", message=_verdict(analysis))
    if analysis.sufficient_m is not None and analysis.m <= analysis.sufficient_m:
        yield Finding(
            code="below_sufficient",
            message=f"Each operator makes {analysis.m:.0f} measurements. For generic matrices, more than "
            f"k + n/G = {analysis.sufficient_m:.1f} are sure to identify the signals; add measurements or operators.",
        )

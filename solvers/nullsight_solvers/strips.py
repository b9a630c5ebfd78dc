"""Along an axis where k-space is complete, such as the readout, a scan can be cut like a picture."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import fft

from nullsight_core.problem import Problem, stages
from nullsight_core.schemas import Array

# A problem's latest item, transformed along its readout, which all its strips are cut from.
_HYBRIDS: WeakKeyDictionary[Problem, dict[tuple[int, int], Array]] = WeakKeyDictionary()


def readout_axis(problem: Problem) -> int | None:
    """The longest spatial axis along which the mask never changes, if the operator is MRI alone."""
    geometry, observed = problem.geometry, problem.observed
    if not geometry.is_fourier or not all(isinstance(s, stages.Coils | stages.Fourier) for s in geometry.stages):
        return None
    axes = [axis for axis in range(observed.ndim - 2) if (observed == observed.take([0], axis + 2)).all()]
    return max(axes, key=lambda axis: observed.shape[axis + 2], default=None)


def cut_strip(problem: Problem, item: int, axis: int, rows: Array) -> Problem:
    """What the scanner would have measured of these rows of the image alone. The problem is calibrated."""
    whole, at = problem.geometry.for_item(item), axis + 2
    if (item, axis) not in _HYBRIDS.get(problem, {}):
        _HYBRIDS[problem] = {(item, axis): _centred(fft.ifft, problem.measurement[item, None], at)}
    values = _centred(fft.fft, _HYBRIDS[problem][item, axis].take(rows, at), at)
    observed, shape = problem.observed[item, None].take(rows, at), values.shape[2:]
    geometry = replace(
        whole,
        measured=whole.measured.without("NT").with_spatial(shape),
        signal=whole.signal.without("NT").with_spatial(shape),
        shapes=(shape,) * len(whole.shapes),
        sampled=observed,
    )
    if whole.coils and whole.coils.maps is not None:
        geometry = geometry.with_stage(stages.Coils(whole.coils.maps.take(rows, at)))
    return Problem(geometry, values, observed, np.zeros_like(observed), None)


def _centred(transform: Callable[..., Array], values: Array, axis: int) -> Array:
    return fft.fftshift(transform(fft.ifftshift(values, axis), axis=axis, norm="ortho"), axis)

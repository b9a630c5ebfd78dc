"""From one item of a problem to a task: the operator built, the noise measured and the data at unit scale."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, Problem, stages
from nullsight_core.schemas import Array, Noise, Recipe
from nullsight_solvers import noise
from nullsight_solvers.data import ROUNDING, Data
from nullsight_solvers.diagnostics.cutoff import range_cutoff
from nullsight_solvers.operators import as_tensor, build_operator
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Task, Units
from nullsight_solvers.validation import validate

# The block estimate is the steadier, so the spectral one replaces it only when it is clearly lower.
_CLEARLY_LOWER = 0.85
# The scale of a measurement of zeros: whatever a method does at unit scale comes back as zero.
_NOTHING = 1e-60
# In a complete scan, noise fainter than this cannot be told from the image's own grain, which is data.
_GRAIN = 0.03


def prepare(problem: Problem, item: int, level: Noise | None, recipe: Recipe, device: torch.device) -> Task:
    is_complex = np.iscomplexobj(problem.measurement)
    values = split_complex(problem.measurement[item])
    seen = problem.observed[item].repeat(1 + is_complex, 0)
    geometry, gain = unit_gain(problem.geometry)
    observed = as_tensor(seen, device)
    operator, frame = build_operator(geometry, observed)

    # Priors are blind to a constant, and float32 would lose a faint signal on a high pedestal.
    flat = operator.forward(torch.ones(operator.signal_shape, device=device)).cpu().double().numpy()
    axes = tuple(range(1, values.ndim))
    offset = np.zeros((len(values),) + (1,) * (len(operator.signal_shape) - 1))
    if geometry.is_image:
        offset = (flat * values).sum(axes, keepdims=True) / (flat**2).sum(axes, keepdims=True).clip(1e-30)
        values = values - offset * np.where(np.abs(flat - 1) < 1e-5, 1, flat)
    share = seen.sum() / np.prod(operator.signal_shape) if geometry.is_fourier else 1
    spread = float(np.sqrt(share * np.mean(np.square(values[seen], dtype=np.float64))))
    # A constant picture has only rounding left, which must not be blown up to unit size.
    scale = max(spread, ROUNDING * float(np.abs(offset).max())) or _NOTHING
    y = as_tensor(values / scale, device)

    sigma = noise_level(geometry, y, observed) if level is None else level.sigma / scale
    data = Data(operator, y, observed, min(max(sigma, ROUNDING), 1 / ROUNDING), geometry.is_image)
    cutoff = range_cutoff(geometry, data)
    # A matrix's noise is not known, so there only the held-out samples can be trusted.
    seen_share = min(1.0, float(seen[0].sum() / np.prod(geometry.signal.spatial))) if sigma or level else 0.0
    validation = validate(geometry, data, cutoff, seen_share, Random(recipe.seed + 1, device))
    units = Units(scale / gain, as_tensor(offset, device, np.float64), gain)
    only_masks = all(isinstance(stage, stages.Keep) for stage in geometry.stages)
    return Task(data, frame, units, cutoff, is_complex, only_masks, validation, recipe.effort, recipe.seed)


def split_complex(values: Array) -> Array:
    """(channel, *spatial) with each complex channel as two real ones."""
    if not np.iscomplexobj(values):
        return values
    return np.stack([values.real, values.imag], 1).reshape(-1, *values.shape[1:])


def join_complex(channels: Array) -> Array:
    return channels[::2] + 1j * channels[1::2]


def unit_gain(geometry: Geometry) -> tuple[Geometry, float]:
    """Scale a matrix so that its typical singular value is one, as for every other operator."""
    last = geometry.stages[-1] if geometry.stages else None
    if not isinstance(last, stages.Dense):
        return geometry, 1.0
    matrix = last.matrix.astype(np.float64)
    gain = float(np.linalg.norm(matrix) / np.sqrt(min(matrix.shape)))
    return replace(geometry, stages=(*geometry.stages[:-1], replace(last, matrix=matrix / gain))), gain


def noise_level(geometry: Geometry, y: Tensor, observed: Tensor) -> float:
    if geometry.is_fourier:
        sigma = noise.noise_in_k_space(y, observed)
        if observed.all() and len(geometry.stages) == 1:
            sigma = min(sigma, noise.noise_in_picture(Fourier(tuple(y.shape), y.device).adjoint(y), observed))
            return sigma if sigma > _GRAIN else ROUNDING
        return sigma
    if not geometry.is_image:
        return 0.0  # a matrix's noise looks like its signal; held-out samples alone tune the methods
    sigma = noise.noise_in_picture(y, observed)
    if any(isinstance(stage, stages.Filter) for stage in geometry.stages):
        bound = noise.noise_past_blur(y, observed)
        return bound if bound < _CLEARLY_LOWER * sigma or not sigma else sigma
    return sigma

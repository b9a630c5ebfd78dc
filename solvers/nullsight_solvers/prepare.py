"""From one item of a problem to a task: the operator built, the noise made even and the data at unit scale."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, Model, Problem, stages
from nullsight_core.schemas import Array, Noise, Recipe
from nullsight_solvers.data import ROUNDING, Data
from nullsight_solvers.diagnostics.cutoff import range_cutoff
from nullsight_solvers.noise_model import NoiseModel, describe_noise, noise_level
from nullsight_solvers.operators import Operator, as_tensor, build_operator
from nullsight_solvers.operators.chain import chain
from nullsight_solvers.operators.sampling import Weighting
from nullsight_solvers.outliers import find_outliers
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Task
from nullsight_solvers.units import Units
from nullsight_solvers.validation import validate

__all__ = ["join_complex", "noise_level", "prepare", "split_complex", "unit_gain"]

# The scale of a measurement of zeros: whatever a method does at unit scale comes back as zero.
_NOTHING = 1e-60
# A bright outlier inflates the scale and the noise, and so hides fainter ones until it is gone.
_OUTLIER_SEARCHES = 3


def prepare(
    problem: Problem,
    item: int,
    level: Noise | None,
    recipe: Recipe,
    device: torch.device,
    model: Model | None = None,
    like: Task | None = None,
) -> Task:
    """The problem is calibrated. A task `like` another has its scale, its noise and its choices."""
    is_complex = np.iscomplexobj(problem.measurement)
    values = split_complex(problem.measurement[item])
    geometry, gain = unit_gain(problem.geometry.for_item(item))
    observed = as_tensor(problem.observed[item].repeat(1 + is_complex, 0), device)
    operator, frame = build_operator(geometry, observed)
    background = problem.background[item] if isinstance(problem.background, np.ndarray) else None

    def measure(values: Array) -> tuple[Tensor, Units]:
        return _at_unit_scale(values, observed, geometry, operator, gain, like)

    def describe() -> NoiseModel:
        origin = 0.0 if background is None else float(background.min())
        found = like.noise if like else describe_noise(geometry, y, observed, units, level, origin)
        return replace(found, is_given=level is not None)

    for searches_left in range(_OUTLIER_SEARCHES, -1, -1):
        y, units = measure(values)
        noise = describe()
        variance = noise.growth.relative_variance(units.raw(y), observed) if noise.growth else None
        deviation = noise.sigma / units.measurement * (1 if variance is None else variance**0.5)
        faults = find_outliers(geometry, y, observed, deviation) if searches_left else None
        if faults is None:
            break
        observed = observed * ~faults
        operator, values = build_operator(geometry, observed)[0], np.where(faults.cpu().numpy(), 0, values)

    only_masks = all(isinstance(stage, stages.Keep) for stage in geometry.stages)
    # A stored network was trained on the data as they are, and the trivial answer must stay trivial.
    growth = None if model or recipe.method == "pseudoinverse" else noise.growth
    if growth and only_masks:
        y, units = measure((growth.stabilise(units.raw(y)) * observed).cpu().numpy())
    sigma = noise.sigma / units.measurement * (noise.correlation.excess**0.5 if noise.correlation else 1)
    data = Data(operator, y, observed, min(max(sigma, ROUNDING), 1 / ROUNDING), geometry.is_image)
    cutoff = like.cutoff if like else range_cutoff(geometry, data)
    if not only_masks and recipe.method != "pseudoinverse":
        data = replace(data, floor=_floor(geometry, background, noise, units))
    if growth and not only_masks and variance is not None:
        weights = variance.rsqrt()
        data = replace(data, operator=chain(operator, Weighting(weights)), y=y * weights, weights=weights)
    # A matrix's noise is not known, so there only the held-out samples can be trusted.
    seen_share = min(1.0, float(observed[0].sum()) / float(np.prod(geometry.signal.spatial))) if sigma or level else 0.0
    is_stabilised = bool(growth) and only_masks
    random = Random(recipe.seed + 1, device)
    validation = validate(
        geometry, data, cutoff, seen_share, random, noise.correlation, variance if is_stabilised else None
    )
    return Task(
        *(data, frame, units, cutoff, is_complex, only_masks, validation, recipe.effort, recipe.seed, noise),
        is_stabilised=is_stabilised,
        model=model,
        choices=like.choices if like else {},
    )


def _at_unit_scale(
    values: Array, observed: Tensor, geometry: Geometry, operator: Operator, gain: float, like: Task | None
) -> tuple[Tensor, Units]:
    device, seen = observed.device, observed.cpu().numpy() > 0
    offset = np.zeros((operator.signal_shape[0],) + (1,) * (len(operator.signal_shape) - 1))
    if geometry.is_image:
        # Priors are blind to a constant, and float32 would lose a faint signal on a high pedestal.
        flat = operator.forward(torch.ones(operator.signal_shape, device=device)).cpu().double().numpy()
        axes = tuple(range(1, values.ndim))
        offset = (flat * values).sum(axes, keepdims=True) / (flat**2).sum(axes, keepdims=True).clip(1e-30)
        values = values - offset * np.where(np.abs(flat - 1) < 1e-5, 1, flat)
    power = np.mean(np.square(values[seen], dtype=np.float64))
    if geometry.rays:  # the image's own power, by Parseval's theorem on the slices of its spectrum
        width = values.shape[-1]
        ramp = np.pi * np.abs(np.fft.fftfreq(2 * width)).clip(1 / (8 * width))
        power = np.mean(ramp * np.abs(np.fft.fft(values.astype(np.float64), 2 * width)) ** 2) * (gain / width) ** 2
    elif geometry.is_fourier:
        power *= seen.sum() / np.prod(operator.signal_shape)
    # A constant picture has only rounding left, which must not be blown up to unit size.
    scale = max(float(np.sqrt(power)), ROUNDING * float(np.abs(offset).max())) or _NOTHING
    scale = like.units.measurement if like else scale
    return as_tensor(values / scale, device), Units(scale / gain, as_tensor(offset, device, np.float64), gain)


def _floor(geometry: Geometry, background: Array | None, noise: NoiseModel, units: Units) -> Tensor | None:
    """Light adds to its background, matter absorbs more than air, and counts are not negative."""
    if geometry.rays:  # not by default: a beamline's phase fringes are truly negative
        return units.zero if background is not None else None
    if background is not None:
        level = as_tensor(background, units.offset.device, np.float64).view_as(units.offset)
        return ((level - units.offset) / units.scale).float()
    return units.zero if noise.growth and noise.growth.origin >= 0 else None


def split_complex(values: Array) -> Array:
    """(channel, *spatial) with each complex channel as two real ones."""
    if not np.iscomplexobj(values):
        return values
    return np.stack([values.real, values.imag], 1).reshape(-1, *values.shape[1:])


def join_complex(channels: Array) -> Array:
    return channels[::2] + 1j * channels[1::2]


def unit_gain(geometry: Geometry) -> tuple[Geometry, float]:
    """Scale a matrix or a projection so that its typical singular value is one, as for every other operator."""
    last = geometry.stages[-1] if geometry.stages else None
    if isinstance(last, stages.Rays):
        gain = float(max(geometry.measured.spatial)) ** 0.5
        return geometry.with_stage(replace(last, gain=1 / gain)), gain
    if not isinstance(last, stages.Dense):
        return geometry, 1.0
    matrix = last.matrix.astype(np.float64)
    gain = float(np.linalg.norm(matrix) / np.sqrt(min(matrix.shape)))
    return replace(geometry, stages=(*geometry.stages[:-1], replace(last, matrix=matrix / gain))), gain

"""From one item of a problem to a task: the operator built, the noise made even and the data at unit scale."""

from dataclasses import replace
from math import prod

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry, Model, Problem, stages
from nullsight_core.schemas import Array, Noise, Recipe
from nullsight_solvers.complexes import split_complex
from nullsight_solvers.data import ROUNDING, Data
from nullsight_solvers.diagnostics.cutoff import range_cutoff
from nullsight_solvers.noise_model import NoiseModel, describe_noise
from nullsight_solvers.operators import as_tensor, build_operator
from nullsight_solvers.operators.chain import chain
from nullsight_solvers.operators.sampling import Weighting
from nullsight_solvers.outliers import find_outliers
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Task
from nullsight_solvers.units import Units, at_unit_scale, unit_gain
from nullsight_solvers.validation import validate

# A bright outlier inflates the scale and the noise, and so hides fainter ones until it is gone.
_OUTLIER_SEARCHES = 3


class _Samples:
    """One item's samples at unit scale, without their outliers; and their noise."""

    def __init__(
        self, problem: Problem, item: int, level: Noise | None, device: torch.device, like: Task | None
    ) -> None:
        self.geometry, self._gain = unit_gain(problem.geometry.for_item(item))
        self.observed = observed_channels(problem, item, device)
        self.background = problem.background[item] if isinstance(problem.background, np.ndarray) else None
        self._level, self._like = level, like
        values = split_complex(problem.measurement[item])
        for searches_left in range(_OUTLIER_SEARCHES, -1, -1):
            self.operator, self.frame = build_operator(self.geometry, self.observed)
            self.scale(values)
            self.noise = self._describe_noise()
            growth = self.noise.growth
            self.variance = growth.relative_variance(self.units.raw(self.y), self.observed) if growth else None
            faults = self._outliers() if searches_left else None
            if faults is None:
                break
            self.observed, values = self.observed * ~faults, np.where(faults.cpu().numpy(), 0, values)

    def scale(self, values: Array) -> None:
        like = self._like.units if self._like else None
        self.y, self.units = at_unit_scale(values, self.observed, self.geometry, self.operator, self._gain, like)

    @property
    def sigma(self) -> float:
        return self.noise.sigma / self.units.measurement

    def _describe_noise(self) -> NoiseModel:
        if self._like:
            return self._like.noise
        origin = 0.0 if self.background is None else float(self.background.min())
        found = describe_noise(self.geometry, self.y, self.observed, self.units, self._level, origin)
        return replace(found, is_given=self._level is not None)

    def _outliers(self) -> Tensor | None:
        deviation = self.sigma * (1 if self.variance is None else self.variance**0.5)
        return find_outliers(self.geometry, self.y, self.observed, deviation)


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
    samples = _Samples(problem, item, level, device, like)
    geometry, noise, observed, variance = samples.geometry, samples.noise, samples.observed, samples.variance
    only_masks = all(isinstance(stage, stages.Keep) for stage in geometry.stages)
    # A stored network was trained on the data as they are, and the trivial answer must stay trivial.
    growth = None if model or recipe.method == "pseudoinverse" else noise.growth
    is_stabilised = growth is not None and only_masks
    if growth and is_stabilised:
        samples.scale((growth.stabilise(samples.units.raw(samples.y)) * observed).cpu().numpy())
    sigma = samples.sigma * (noise.correlation.excess**0.5 if noise.correlation else 1)
    data = Data(samples.operator, samples.y, observed, min(max(sigma, ROUNDING), 1 / ROUNDING), geometry.is_image)
    cutoff = like.cutoff if like else range_cutoff(geometry, data)
    if not only_masks and recipe.method != "pseudoinverse":
        data = replace(data, floor=_floor(geometry, samples.background, noise, samples.units))
    if growth and not only_masks and variance is not None:
        weights = variance.rsqrt()
        data = replace(data, operator=chain(data.operator, Weighting(weights)), y=data.y * weights, weights=weights)
    # A matrix's noise is not known, so there only the held-out samples can be trusted.
    seen_share = min(1.0, float(observed[0].sum()) / prod(geometry.signal.spatial)) if sigma or level else 0.0
    random, importance = Random(recipe.seed + 1, device), variance if is_stabilised else None
    return Task(
        data=data,
        frame=samples.frame,
        units=samples.units,
        cutoff=cutoff,
        is_complex=np.iscomplexobj(problem.measurement),
        only_masks=only_masks,
        validation=validate(geometry, data, cutoff, seen_share, random, noise.correlation, importance),
        effort=recipe.effort,
        seed=recipe.seed,
        noise=noise,
        is_stabilised=is_stabilised,
        model=model,
        choices=like.choices if like else {},
    )


def observed_channels(problem: Problem, item: int, device: torch.device) -> Tensor:
    """Ones and zeros in the shape of the item's measurement, with a complex channel as two."""
    return as_tensor(problem.observed[item].repeat(1 + np.iscomplexobj(problem.measurement), 0), device)


def _floor(geometry: Geometry, background: Array | None, noise: NoiseModel, units: Units) -> Tensor | None:
    """Light adds to its background, matter absorbs more than air, and counts are not negative."""
    if geometry.rays:  # not by default: a beamline's phase fringes are truly negative
        return units.zero if background is not None else None
    if background is not None:
        level = as_tensor(background, units.offset.device, np.float64).view_as(units.offset)
        return ((level - units.offset) / units.scale).float()
    return units.zero if noise.growth and noise.growth.origin >= 0 else None

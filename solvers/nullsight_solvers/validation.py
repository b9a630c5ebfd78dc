"""The error of an estimate, without the truth.

A solver is tuned on a damaged copy of the data. Some samples are held out, which shows how well it predicts
what was not measured. The others get a little known noise, and how much of that comes through gives the
divergence in Stein's unbiased risk estimate, which shows how well it cleans what was. One run gives both.
"""

from dataclasses import replace
from math import ceil

import torch
from torch import Tensor

from nullsight_core.problem import Geometry, stages
from nullsight_solvers.correlation import Correlation
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import factor
from nullsight_solvers.grids import Shape, filtered, irfft, outer
from nullsight_solvers.holes import hole_shape
from nullsight_solvers.noise import k_space_radius
from nullsight_solvers.operators import as_tensor
from nullsight_solvers.operators.convolution import Convolution
from nullsight_solvers.randomness import Random

# More held-out samples steady the score, but the tuned problem is then less like the real one.
_HELD_SHARE, _LARGEST_SHARE = 0.08, 0.15
_FEWEST_HELD, _MOST_HELD = 200, 20_000
# The added noise, in units of the measurement's own, trades the same two things.
_PROBE = 0.35
# The centre of k-space, in cycles per pixel, holds nearly all the energy and cannot be predicted.
_K_SPACE_CENTRE = 0.06
# Less damping, in units of the cutoff squared, scores finer detail but with more noise in the score.
_DAMPING = 0.3
# Below this the frame's edges and the holes, which are not periodic, would swamp the score.
_LEAST_DAMPING = 1e-4
# A floor is a sign of a real instrument. Its kernel is a few percent wrong, and so is any gain that small.
_DAMPING_OVER_A_FLOOR = 0.05**2
# The score fades out over so many of the blur's radii: more hides the frame's edges better, and uses fewer samples.
_FADE = 3


class Validation:
    def __init__(
        self,
        data: Data,
        expendable: Tensor | bool,
        seen_share: float,
        emphasis: Tensor | None,
        random: Random,
        cell: Shape | None = None,
        colour: Tensor | None = None,
        importance: Tensor | None = None,
        fade: Tensor | float = 1.0,
    ) -> None:
        """`expendable` marks what may be held out, and `seen_share` is the measured share of the signal.

        `emphasis` is a weight for each frequency of the measurement. It undoes a blur, so that an error counts
        as it does in the signal (Eldar 2009); without it, fine detail would hardly count at all. The residual is
        first multiplied by `fade`, or its jump from one edge of the frame to the other would count as fine detail.

        Samples are held out in blocks of shape `cell`, where one alone is given away by its neighbours. `colour`
        is the noise's power at each frequency, over `data.sigma`², and `importance` weighs each sample's error.
        """
        self.data, self.seen_share, self.emphasis, self.cell = data, seen_share, emphasis, cell
        pixels = float(data.observed[0].sum())
        share = min(max(_HELD_SHARE, _FEWEST_HELD / pixels), _LARGEST_SHARE, _MOST_HELD / pixels)
        # Whole pixels go, since one channel would give away the others.
        self.held = data.observed * expendable * _scatter(tuple(data.y.shape[1:]), cell, share, random)
        if ((data.observed - self.held).flatten(1).sum(1) == 0).any():
            self.held = torch.zeros_like(self.held)
        kept = data.observed - self.held
        self.held_count, kept_count = int(self.held.sum()), int(kept.sum())
        signs = random.signs(*data.y.shape)
        probe = data.sigma * kept * (signs if colour is None else filtered(signs, colour.sqrt()))
        self.training = replace(
            data,
            operator=data.operator.restrict(kept) if self.held_count else data.operator,
            y=data.y * kept + _PROBE * probe,
            observed=kept,
            sigma=data.sigma * (1 + _PROBE**2) ** 0.5,
        )
        self.stein = probe * (2 / _PROBE)
        if (emphasis is not None and data.is_image) or not self.held_count:
            seen_share = kept_count / (kept_count + self.held_count)
        self.weights = kept * (seen_share / kept_count) + self.held * ((1 - seen_share) / max(self.held_count, 1))
        if importance is not None:
            self.weights *= importance / (importance * self.weights).sum()
        self.fade, self.weights = fade, self.weights * fade / (self.weights * fade**2).sum()
        # What the noise alone adds to the weighted residual: the diagonal of the emphasis times its covariance.
        power = emphasis if colour is None else colour * (1 if emphasis is None else emphasis)
        gain = 1 if power is None else float(irfft(power, tuple(data.y.shape[-power.ndim :])).flatten()[0])
        self.floor = gain * data.sigma**2

    def residual(self, x: Tensor) -> Tensor:
        return self.data.operator.forward(self.data.lift(x)) - self.data.y

    def weigh(self, residual: Tensor) -> Tensor:
        """Apply the symmetric K for which the risk is ⟨K·residual, residual + stein⟩ − floor."""
        if self.emphasis is not None:
            residual = filtered(residual * self.fade, self.emphasis)
        return residual * self.weights

    def terms(self, x: Tensor) -> Tensor:
        """Each sample's part in the risk."""
        residual = self.residual(x)
        return (self.weigh(residual) * (residual + self.stein)).double()

    def risk(self, x: Tensor) -> float:
        """The estimated mean square error of `x`, an estimate made from `training`."""
        return float(self.terms(x).sum()) - self.floor

    def heldout_error(self, x: Tensor) -> float | None:
        """The mean square error on the held-out samples, their noise included."""
        if not self.held_count:
            return None
        return float((self.residual(x) * self.held).square().sum()) / self.held_count


def _scatter(shape: Shape, cell: Shape | None, share: float, random: Random) -> Tensor:
    """True on about that share of the grid, in whole cells."""
    if cell is None:
        return random.uniform(*shape) < share
    draws = random.uniform(*(ceil(size / side) for size, side in zip(shape, cell, strict=True)))
    chosen = draws <= draws.flatten().kthvalue(ceil(share * draws.numel())).values
    for axis, (size, side) in enumerate(zip(shape, cell, strict=True)):
        chosen = chosen.repeat_interleave(side, axis).narrow(axis, 0, size)
    return chosen


def validate(
    geometry: Geometry,
    data: Data,
    cutoff: float,
    seen_share: float,
    random: Random,
    correlation: Correlation | None = None,
    importance: Tensor | None = None,
) -> Validation:
    """The validation that suits an operator and its noise."""
    shape, device = tuple(data.y.shape[1:]), data.y.device
    if geometry.rays:  # whole projections go, and the ramp makes their error that of the image
        ramp = torch.pi * torch.fft.rfftfreq(shape[1], device=device).clamp_min(0.25 / shape[1])
        return Validation(data, True, seen_share, ramp * (max(shape) / shape[1]), random, (1, shape[1]))
    cell = correlation.reach if correlation else None if geometry.stages else hole_shape(data.observed)
    colour = correlation.power(shape, device) / correlation.excess if correlation else None
    if geometry.is_fourier:
        return Validation(data, k_space_radius(data.y) > _K_SPACE_CENTRE, seen_share, None, random)
    last = geometry.stages[-1] if geometry.stages else None
    if not isinstance(last, stages.Filter) or max(last.factor) > 1:
        return Validation(data, True, seen_share, None, random, cell, colour, importance)
    blur = Convolution(tuple(data.y.shape), as_tensor(last.kernel, data.y.device, float), last.origin)
    damping = _DAMPING * cutoff**2
    # A blur with a closed form and next to no noise can be inverted whole, and any hole would spoil that.
    if data.floor is not None:
        damping = max(damping, _DAMPING_OVER_A_FLOOR)
    is_invertible = damping < _LEAST_DAMPING and factor(data.operator)[2] is None
    emphasis = 1 / (blur.power + (damping if is_invertible else max(damping, _LEAST_DAMPING)))
    fade = 1.0 if last.boundary in ("periodic", "full") else _fade(last, shape, device)
    return Validation(data, not is_invertible, seen_share, emphasis, random, cell, colour, fade=fade)


def _fade(blur: stages.Filter, shape: Shape, device: torch.device) -> Tensor:
    """One in the middle, and falling to zero at the frame's edges more gently than the blur can draw."""
    lines = []
    for axis, size in enumerate(shape):
        width = max(min(_FADE * blur.radius(axis, 0.9), size / 4), 0.5)
        middles = torch.arange(size, device=device) + 0.5
        lines.append(torch.sin(torch.pi / 2 * (torch.minimum(middles, size - middles) / width).clamp_max(1)) ** 2)
    return outer(lines)

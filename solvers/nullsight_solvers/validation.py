"""The error of an estimate, without the truth.

A solver is tuned on a damaged copy of the data. Some samples are held out, which shows how well it predicts
what was not measured. The others get a little known noise, and how much of that comes through gives the
divergence in Stein's unbiased risk estimate, which shows how well it cleans what was. One run gives both.
"""

from dataclasses import replace

import torch
from torch import Tensor

from nullsight_solvers.data import Data
from nullsight_solvers.randomness import Random

# More held-out samples steady the score, but the tuned problem is then less like the real one.
_HELD_SHARE = 0.08
_MOST_HELD = 20_000
# The added noise, in units of the measurement's own, trades the same two things.
_PROBE = 0.35


class Validation:
    def __init__(self, data: Data, expendable: Tensor, seen_share: float, random: Random) -> None:
        """`expendable` marks what may be held out; `seen_share` is the measured share of the signal."""
        self.data, self.seen_share = data, seen_share
        share = min(_HELD_SHARE, _MOST_HELD / float(data.observed[0].sum()))
        # Whole pixels go, since one channel would give away the others.
        self.held = data.observed * expendable * (random.uniform(*data.y.shape[1:]) < share)
        if ((data.observed - self.held).flatten(1).sum(1) == 0).any():
            self.held = torch.zeros_like(self.held)
        self.kept = data.observed - self.held
        self.held_count, self.kept_count = int(self.held.sum()), int(self.kept.sum())
        self.probe = data.sigma * self.kept * random.signs(*data.y.shape)
        self.training = replace(
            data,
            operator=data.operator.restrict(self.kept),
            y=data.y * self.kept + _PROBE * self.probe,
            observed=self.kept,
            sigma=data.sigma * (1 + _PROBE**2) ** 0.5,
        )
        if not self.held_count:
            self.seen_share = 1.0
        self.weights = self.kept * (self.seen_share / self.kept_count)
        self.weights += self.held * ((1 - self.seen_share) / max(self.held_count, 1))

    def residual(self, x: Tensor) -> Tensor:
        return self.data.operator.forward(x) - self.data.y

    def risk(self, x: Tensor) -> float:
        """The estimated mean square error of `x`, an estimate made from `training`."""
        residual = self.residual(x)
        terms = residual * residual.add(self.probe, alpha=2 / _PROBE)
        return float((self.weights * terms).sum(dtype=torch.float64)) - self.data.sigma**2

    def heldout_error(self, x: Tensor) -> float | None:
        """The mean square error on the held-out samples, their noise included."""
        if not self.held_count:
            return None
        return float((self.residual(x) * self.held).square().sum()) / self.held_count

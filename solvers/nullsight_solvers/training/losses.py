"""What training minimises. `f` takes measurements to signals, and each loss is a mean square at unit scale."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import TypeAlias

import torch
from torch import Tensor

from nullsight_solvers.batches import Batch, each
from nullsight_solvers.fitting import factor
from nullsight_solvers.grids import frequencies, total
from nullsight_solvers.operators.chain import steps_of
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.randomness import Random
from nullsight_solvers.training.pool import Sample

Estimator: TypeAlias = Callable[[Batch], Tensor]

# The share of samples held out: more gives more to learn from, and an input less like a real one.
_HELD_SHARE = 0.2
# The added noise, in units of the measurement's own, trades the same two things.
_RECORRUPTION = 0.5
# The centre of k-space, in cycles per pixel, cannot be predicted, and its errors would swamp the rest.
_K_SPACE_CENTRE = 0.035


def supervised(f: Estimator, sample: Sample) -> Tensor:
    assert sample.reference is not None
    return (f(sample.batch)[:, :, *sample.frame] - sample.reference).square().mean()


def consistency(x: Tensor, batch: Batch) -> Tensor:
    """‖Ax − y‖²"""
    return (batch.forward(x) - batch.y).square().mean()


def equivariance(f: Estimator, x: Tensor, other: Sample, random: Random | None) -> Tensor:
    """‖f(Aₛx, Aₛ) − x‖², with the operator of another sample, and given random numbers its noise too."""
    batch = other.batch
    y = batch.forward(x)
    if random:
        y = y + each(batch.sigma, y) * random.normal(*y.shape) * batch.observed
    return (f(replace(batch, y=y)) - x)[:, :, *other.frame].square().mean()


def splitting(f: Estimator, batch: Batch, random: Random, holds_out: bool = True) -> Tensor:
    """An estimate of the error that needs no truth, and that noise cannot lower.

    Held-out samples stand for what is not measured (Yaman et al. 2020). The others get more noise in the input and
    the opposite noise in the target, which makes the two independent (Pang et al. 2021).
    """
    held = _held_out(batch, random) if holds_out else torch.zeros_like(batch.observed)
    kept = batch.observed - held
    noise = each(batch.sigma, kept) * random.normal(*kept.shape) * kept
    sigma = batch.sigma * (1 + _RECORRUPTION**2) ** 0.5
    x = f(replace(batch, y=batch.y * kept + _RECORRUPTION * noise, observed=kept, sigma=sigma))
    residual = batch.forward(x) - batch.y
    errors = residual * (residual + noise * (2 / _RECORRUPTION)) - each(batch.sigma, kept) ** 2
    seen = (batch.observed[0].sum() / prod(batch.operator.signal_shape)).clamp_max(1)
    seen = torch.where(held.any(), seen.clamp_max(1 - _HELD_SHARE), 1)
    return seen * (errors * kept).sum() / kept.sum().clamp_min(1) + (1 - seen) * (
        errors * held
    ).sum() / held.sum().clamp_min(1)


def is_blurred(batch: Batch) -> bool:
    return factor(batch.operator)[1] is not None


def _held_out(batch: Batch, random: Random) -> Tensor:
    """Whole pixels go; and whole lines where whole lines are missing, or they would be easier than the real holes."""
    observed = batch.observed[:, :1]
    draws = random.uniform(*observed.shape)
    lines = frequencies(tuple(observed.shape[2:]), observed.device, half=False)
    for axis in range(2, observed.ndim):
        is_ruled = (observed == observed.narrow(axis, 0, 1)).all() & (observed == 0).any()
        draws = torch.where(is_ruled, draws.narrow(axis, 0, 1), draws)
        lines[axis - 2] = lines[axis - 2] * ~is_ruled
    if any(isinstance(step, Fourier) for step in steps_of(batch.operator)):
        draws = draws + (torch.fft.fftshift(total(line**2 for line in lines)) < _K_SPACE_CENTRE**2)
    return batch.observed * (draws < _HELD_SHARE)

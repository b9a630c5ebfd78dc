"""What training minimises. `f` takes measurements to signals, and each loss is a mean square at unit scale."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import TypeAlias

import torch
from torch import Tensor

from nullsight_solvers.batches import Batch, each
from nullsight_solvers.grids import frequencies, total
from nullsight_solvers.networks.layers import box_mean
from nullsight_solvers.randomness import Random
from nullsight_solvers.training.pool import Sample

Estimator: TypeAlias = Callable[[Batch], Tensor]

# The share of samples held out: more gives more to learn from, and an input less like a real one.
_HELD_SHARE = 0.4
# The added noise, in units of the measurement's own, trades the same two things.
_RECORRUPTION = 0.5
# The centre of k-space, in cycles per pixel, is always measured and cannot be predicted.
_K_SPACE_CENTRE = 0.04
# Errors are weighed down where the local power is above this, by this exponent: 1 would make every place count alike.
_FAINT, _EVENNESS, _EVENNESS_IN_K_SPACE = 0.002, 0.65, 0.25
_POWER_SIDE = 7


def supervised(f: Estimator, sample: Sample) -> Tensor:
    assert sample.reference is not None
    return _error(f(sample.batch)[:, :, *sample.frame], sample.reference, sample.batch)


def consistency(x: Tensor, batch: Batch) -> Tensor:
    """‖Ax − y‖²"""
    return (batch.forward(x) - batch.y).square().mean()


def equivariance(f: Estimator, x: Tensor, other: Sample, random: Random) -> Tensor:
    """‖f(Aₛx + noise, Aₛ) − x‖², with the operator and the noise level of another sample."""
    batch = other.batch
    y = batch.forward(x) + each(batch.sigma, batch.y) * random.normal(*batch.y.shape) * batch.observed
    return _error(f(replace(batch, y=y))[:, :, *other.frame], x[:, :, *other.frame], batch)


def splitting(f: Estimator, batch: Batch, random: Random, holds_out: bool = True) -> Tensor:
    """An estimate of the error that needs no truth, and that copying the noise cannot lower.

    Held-out samples stand for what is not measured (Yaman et al. 2020). The others get more noise in the input and
    the opposite noise in the target, which makes the two independent (Pang et al. 2021).
    """
    held = _held_out(batch, random) if holds_out else torch.zeros_like(batch.observed)
    kept, sigma = batch.observed - held, each(batch.sigma, batch.y)
    noise = sigma * random.normal(*kept.shape) * kept
    louder = batch.sigma * (1 + _RECORRUPTION**2) ** 0.5
    x = f(replace(batch, y=batch.y * kept + _RECORRUPTION * noise, observed=kept, sigma=louder))
    predicted = batch.operator.forward(x)
    residual = predicted - batch.y
    errors = residual * (residual + noise * (2 / _RECORRUPTION)) - sigma**2
    if batch.is_fourier or batch.is_image:
        errors = errors * (
            _evening(predicted, _EVENNESS_IN_K_SPACE) if batch.is_fourier else _evening(_detail(predicted))
        )
    seen = (batch.observed[0].sum() / prod(batch.operator.signal_shape)).clamp_max(1 - _HELD_SHARE)
    seen = torch.where(held.any(), seen, 1)
    on_kept, on_held = ((errors * part).sum() / part.sum().clamp_min(1) for part in (kept, held))
    return on_held.lerp(on_kept, seen)


def _error(estimate: Tensor, truth: Tensor, batch: Batch) -> Tensor:
    return ((estimate - truth).square() * (_evening(_detail(estimate)) if batch.is_image else 1)).mean()


def _detail(picture: Tensor) -> Tensor:
    return picture.detach() - box_mean(picture.detach(), 3)


def _evening(values: Tensor, evenness: float = _EVENNESS) -> Tensor:
    """Weights against errors that grow with the local power, or a few edges or low frequencies would be all that
    counts. They come from the input alone, so they change how fast the best estimate is learned, not what it is."""
    power = box_mean(values.detach().square().mean(1, keepdim=True), _POWER_SIDE)
    return (_FAINT / (power + _FAINT)) ** evenness


def _held_out(batch: Batch, random: Random) -> Tensor:
    """Whole pixels go; and whole lines where whole lines are missing, or they would be easier than the real holes."""
    observed = batch.observed[:, :1]
    draws = random.uniform(*observed.shape)
    lines = frequencies(tuple(observed.shape[2:]), observed.device, half=False)
    for axis in range(2, observed.ndim):
        is_ruled = (observed == observed.narrow(axis, 0, 1)).all() & (observed == 0).any()
        draws = torch.where(is_ruled, draws.narrow(axis, 0, 1), draws)
        lines[axis - 2] = lines[axis - 2] * ~is_ruled
    if batch.is_fourier:
        draws = draws + (torch.fft.fftshift(total(line**2 for line in lines)) < _K_SPACE_CENTRE**2)
    return batch.observed * (draws < _HELD_SHARE)

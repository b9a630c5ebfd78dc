"""Sparse codes in a dictionary, and how well one dictionary recovers another."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from nullsight_core.schemas import Array


def lasso(
    descent: Callable[[Tensor], Tensor], codes: Tensor, step: Tensor, weight: Tensor | float, steps: int
) -> Tensor:
    """FISTA (Beck and Teboulle 2009) on f(z) + λ‖z‖₁, where `descent` is −∇f and `step` is under 1/‖∇²f‖."""
    last, threshold = codes, step * weight
    for done in range(steps):
        ahead = last.lerp(codes, 1 + done / (done + 3))
        ahead.addcmul_(descent(ahead), step)
        last, codes = codes, ahead.sub_(ahead.clamp(-threshold, threshold))
    return codes


def spectral_bound(atoms: Tensor) -> Tensor:
    """Just above ‖D‖², for atoms in rows: a high Schatten norm, since an eigensolver would make a GPU wait."""
    gram = atoms @ atoms.T if len(atoms) < atoms.shape[1] else atoms.T @ atoms
    bound = gram.new_ones(())
    for squaring in range(5):
        size = gram.norm().clamp_min(1e-30)
        bound, gram = bound * size ** (0.5**squaring), (gram / size) @ (gram / size)
    return bound


def recovery_score(atoms: Array, truth: Array, usage: Array | None = None) -> float:
    """The mean correlation of the atoms with the true ones, under the best pairing: 1 is perfect recovery.

    `usage` is each atom's Σ|z|. With it the mean is weighted, so that an atom never used does not count.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and no reconstruction needs it

    ours, theirs = (each.reshape(len(each), -1) for each in (atoms, truth))
    match = np.abs(ours @ theirs.T) / np.outer(*(np.linalg.norm(each, axis=1) for each in (ours, theirs)))
    match *= 1 / min(match.shape) if usage is None else usage[:, None] / usage.sum()
    return float(match[linear_sum_assignment(match, maximize=True)].sum())

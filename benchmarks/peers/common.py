"""A case's arrays, as the peers want them."""

import numpy as np
from scipy import ndimage

from benchmarks.cases import Case
from nullsight_core.schemas import Array


def mask_of(case: Case) -> Array:
    return np.asarray(dict(case.spec)["mask"]) != 0


def kernel_of(case: Case) -> Array:
    kernel = np.asarray(dict(case.spec)["kernel"], np.float32)
    return kernel / kernel.sum()


def smooth_fill(case: Case, sigma: float) -> Array:
    """A Gaussian-weighted mean of the observed pixels."""
    mask = mask_of(case).astype(np.float32)
    total, weight = (ndimage.gaussian_filter(array, sigma) for array in (mask * case.measurement, mask))
    return total / weight.clip(1e-6)

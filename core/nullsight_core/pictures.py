"""What the figure and the console's tiles share. A picture is (channel, row, column)."""

import math
from collections.abc import Callable

import numpy as np

from nullsight_core.schemas import Array

_SAMPLES = 2**17  # enough for a percentile


def display_range(size: int, sample: Callable[[int], Array]) -> tuple[float, float]:
    """Black and white, set so that a few hot pixels do not darken the rest.

    The picture has `size` values, and `sample(step)` gives those of every step-th row and column.
    """
    sparse = math.ceil(math.sqrt(size / _SAMPLES)) | 1  # odd, or it could see only a mask's holes
    for step, share in ((sparse, 0.1), (1, 0)):
        values = sample(step)
        values = values[np.isfinite(values)]
        low, high = np.percentile(values, (share, 100 - share)).tolist() if values.size else (0.0, 0.0)
        if high > low:
            break
    return low, high


def block_means(picture: Array, block: int) -> Array:
    """Of blocks of `block` pixels a side. Those at the far edges are smaller."""
    counts = np.outer(*(np.diff([*range(0, size, block), size]) for size in picture.shape[1:]))
    for _ in range(2):  # whole rows are added, which is several times faster than a reduction over short axes
        sums = picture[:, ::block].copy()
        for offset in range(1, min(block, picture.shape[1])):
            rows = picture[:, offset::block]
            sums[:, : rows.shape[1]] += rows
        picture = sums.swapaxes(1, 2)
    return picture / counts

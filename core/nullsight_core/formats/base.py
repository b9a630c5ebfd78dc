"""What every format shares: the loaded array, and the checks made on a header before any decoding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nullsight_core.schemas import Array, InputError

MAX_SAMPLES = 2**28  # a gibibyte of float32; bounds what a small compressed file can make us allocate


@dataclass(frozen=True)
class Loaded:
    array: Array
    axes: str | None = None
    """A letter for each axis, or None if the file does not say."""


def describe(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def check_header(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse what a header declares, unless it is an array of numbers of a workable size."""
    if dtype.hasobject:
        raise InputError("holds pickled Python objects, which are never loaded; save a plain numeric array")
    if dtype.kind not in "biufc":
        raise InputError(f"holds values of type {dtype}, not numbers")
    if not shape or min(shape) < 1:
        raise InputError(f"holds no image: its shape is {tuple(shape)}")
    if math.prod(shape) > MAX_SAMPLES:
        raise InputError(f"declares {describe(shape)} samples, over the limit of {MAX_SAMPLES:,}")

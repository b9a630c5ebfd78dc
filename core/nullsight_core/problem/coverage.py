"""The rank of stacked operators, from their structure. No matrix is formed for a mask, a blur or k-space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import lcm, prod
from typing import Literal

import numpy as np

from nullsight_core.problem.axes import Shape
from nullsight_core.problem.geometry import Geometry
from nullsight_core.problem.stages import Dense, Filter, Fourier
from nullsight_core.schemas import Array

# A blur's gain below this is as good as none: few instruments have over 60 dB above their noise.
_LEAST_GAIN = 1e-3
# Singular values of a matrix below this share of the largest are float32 rounding.
_ROUNDING = 1e-6
# The largest Gram matrix whose eigenvalues take seconds, and the most values in the aliasing blocks.
_LARGEST_GRAM, _LARGEST_BLOCKS = 4096, 2**25

Space = Literal["pixels", "frequencies", "directions"]


@dataclass(frozen=True)
class View:
    """An operator, with every sample that it observed in some measurement."""

    geometry: Geometry
    observed: Array
    """On the measurement's spatial grid."""

    @property
    def samples(self) -> int:
        """Of one channel of the signal, which every coil measures again."""
        return int(self.observed.sum()) * self.geometry.measured.channels // self.geometry.signal.channels


@dataclass(frozen=True)
class Coverage:
    rank: int
    is_exact: bool
    space: Space
    seen: Array | None = None
    """Over the pixels, or over the frequencies in the FFT's order, where the space is one of those."""


def cover(views: Sequence[View]) -> Coverage:
    """All views have one signal shape. Blurs count as periodic."""
    shape = views[0].geometry.signal.spatial
    families: dict[tuple[type, ...], list[View]] = {}
    for view in views:
        families.setdefault(tuple(map(type, view.geometry.stages)), []).append(view)
    parts = [_family(kinds, members, shape) for kinds, members in families.items()]
    if len(parts) == 1:
        return parts[0]
    if full := next((part for part in parts if part.is_exact and part.rank == prod(shape)), None):
        return full
    bound = min(sum(part.rank for part in parts), prod(shape))
    maps = [part.seen for part in parts if part.seen is not None and part.space == "frequencies"]
    if len(maps) < len(parts):
        return Coverage(bound, False, "directions")
    seen = reduce(np.logical_or, maps)
    is_diagonal = all(part.is_exact and part.rank == mask.sum() for part, mask in zip(parts, maps, strict=True))
    return Coverage(min(bound, int(seen.sum())), is_diagonal, "frequencies", seen)


def _family(kinds: tuple[type, ...], views: list[View], shape: Shape) -> Coverage:
    if kinds in ((), (Fourier,)):
        seen = reduce(np.logical_or, (view.observed for view in views))
        if kinds:
            return Coverage(int(seen.sum()), True, "frequencies", np.fft.ifftshift(seen))
        return Coverage(int(seen.sum()), True, "pixels", seen)
    bound = min(sum(view.samples for view in views), prod(shape))
    if kinds == (Dense,) and bound <= _LARGEST_GRAM:
        return Coverage(_matrix_rank(views), True, "directions")
    if kinds[0] is not Filter:
        return Coverage(bound, False, "directions")
    filters = [stage for view in views if isinstance(stage := view.geometry.stages[0], Filter)]
    spectra = [_transfer(stage, shape) for stage in filters]
    seen = reduce(np.add, (np.abs(spectrum) ** 2 for spectrum in spectra)) > _LEAST_GAIN**2
    is_aliased = any(max(stage.factor) > 1 for stage in filters)
    aliased = _aliased_rank(filters, spectra, shape) if is_aliased else int(seen.sum())
    is_exact = aliased is not None and len(kinds) == 1 and all(view.observed.all() for view in views)
    return Coverage(min(bound, int(seen.sum()) if aliased is None else aliased), is_exact, "frequencies", seen)


def _matrix_rank(views: list[View]) -> int:
    blocks = [
        stage.matrix[view.observed].astype(np.float64) / np.abs(stage.matrix).max()
        for view in views
        if isinstance(stage := view.geometry.stages[0], Dense)
    ]
    if sum(map(len, blocks)) < blocks[0].shape[1]:
        blocks = [np.concatenate(blocks).T]
    powers = np.linalg.eigvalsh(reduce(np.add, (block.T @ block for block in blocks)))
    return int((powers > _ROUNDING**2 * powers[-1]).sum())


def _transfer(stage: Filter, shape: Shape) -> Array:
    wrapped = np.zeros(shape)
    places = (
        (np.arange(side) - at) % size for side, at, size in zip(stage.kernel.shape, stage.origin, shape, strict=True)
    )
    np.add.at(wrapped, np.ix_(*places), stage.kernel)
    return np.fft.fftn(wrapped)


def _aliased_rank(filters: list[Filter], spectra: list[Array], shape: Shape) -> int | None:
    """Keeping one sample in f adds f frequencies together, so the stack is a small block for each such set."""
    period = tuple(lcm(*factors) for factors in zip(*(stage.factor for stage in filters), strict=True))
    size, count = prod(period), len(shape)
    rows = sum(size // prod(stage.factor) for stage in filters)
    if rows * prod(shape) > _LARGEST_BLOCKS:
        return None
    split = [part for side, step in zip(shape, period, strict=True) for part in (step, side // step)]
    order = [*range(1, 2 * count, 2), *range(0, 2 * count, 2)]
    blocks = []
    for stage, spectrum in zip(filters, spectra, strict=True):
        sums: list[Array] = [np.tile(np.eye(step // f), f) for step, f in zip(period, stage.factor, strict=True)]
        blocks.append(spectrum.reshape(split).transpose(order).reshape(-1, 1, size) * reduce(np.kron, sums))
    return int((np.linalg.svd(np.concatenate(blocks, 1), compute_uv=False) > _LEAST_GAIN).sum())

"""Cutting a large picture into overlapping tiles, and fading their results into one another.

A tile is a problem of its own with an unknown boundary, so it needs nothing from its neighbours. MRI is cut
into strips, across its readout alone.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import ceil, prod

import numpy as np
from scipy.fft import next_fast_len

from nullsight_core.problem import Geometry, Problem, stages
from nullsight_core.problem.axes import Layout
from nullsight_core.schemas import Array
from nullsight_solvers.grids import Shape, long_axes
from nullsight_solvers.strips import cut_strip, readout_axis

# The share of a kernel that lies within its radius.
_MASS = 0.98
# A tile's margin is twice that radius and so many samples, for the prior: more hides edges better, and costs more.
_CONTEXT = {1: 64, 2: 16, 3: 6}
# Tuning sees at most about so many samples. More would steady the weights by too little to matter.
_TUNING_SAMPLES = 2**19

Tile = tuple[tuple[int, int], ...]
"""The start and end of its own share of the measurement, on each axis. The margins come on top."""


@dataclass(frozen=True)
class Tiling:
    geometry: Geometry
    counts: Shape
    margins: Shape
    readout: int | None = None

    def __len__(self) -> int:
        return prod(self.counts)

    def __iter__(self) -> Iterator[Tile]:
        pairs = zip(self.geometry.measured.spatial, self.counts, strict=True)
        return product(
            *([(size * at // count, size * (at + 1) // count) for at in range(count)] for size, count in pairs)
        )

    @property
    def largest(self) -> Shape:
        """The shape of the largest tile, with its margins."""
        triples = zip(self.geometry.measured.spatial, self.counts, self.margins, strict=True)
        return tuple(
            ceil(size / count) + margin * (2 if self._wraps else min(count - 1, 2)) for size, count, margin in triples
        )

    def finer(self, is_small: Callable[[Shape], bool]) -> "Tiling":
        """Cut where that wastes least, until the tiles are small enough or mostly margin."""
        tiling = self
        while not is_small(tiling.largest):
            room = np.divide(self.geometry.measured.spatial, np.add(tiling.counts, 1)) / np.maximum(self.margins, 1)
            if room.max() < 2:
                break
            tiling = replace(tiling, counts=tuple(n + (axis == room.argmax()) for axis, n in enumerate(tiling.counts)))
        return replace(tiling, counts=tuple(map(int, tiling.counts)))

    def cut(self, problem: Problem, item: int, tile: Tile) -> Problem:
        if self.readout is not None:
            return cut_strip(problem, item, self.readout, self._lines(tile)[self.readout])
        index = np.ix_(*(line % size for line, size in zip(self._lines(tile), problem.observed.shape[2:], strict=True)))
        values, observed = (x[item][:, *index][None] for x in (problem.measurement, problem.observed))
        measured = Layout("C" + self.geometry.measured.spatial_axes, values.shape[1:])
        filters = (replace(self._filter, boundary="unknown"),) if self._filter else ()
        shapes = (*(stage.signal_shape(measured.spatial) for stage in filters), measured.spatial)
        geometry = Geometry(measured, measured.with_spatial(shapes[0]), filters, shapes, observed)
        background = problem.background[item : item + 1] if isinstance(problem.background, np.ndarray) else None
        return Problem(geometry, values, observed, ~observed, None, background)

    def typical(self, problem: Problem, item: int) -> Problem:
        """The piece to tune on."""
        pieces = self.finer(lambda shape: prod(shape) <= _TUNING_SAMPLES)
        tiles = list(pieces)
        index = most_typical(pieces.cut(problem, item, tile) for tile in tiles)
        return pieces.cut(problem, item, tiles[index])

    def own(self, tile: Tile) -> tuple[slice, ...]:
        """The tile's own share, within what `cut` gives."""
        return tuple(
            slice(start - line[0], end - line[0]) for (start, end), line in zip(tile, self._lines(tile), strict=True)
        )

    def add(self, canvas: Array, tile: Tile, image: Array) -> None:
        """Add a tile's (channel, *spatial) result. Across a border, the two tiles' weights sum to one."""
        weights, inside, place = [], [], []
        for axis, ((start, end), line) in enumerate(zip(tile, self._lines(tile), strict=True)):
            factor, size = (self._filter.factor[axis] if self._filter else 1), self.geometry.measured.spatial[axis]
            middles = line[0] + (np.arange(len(line) * factor) + 0.5) / factor
            # The outer half of a margin is the least sure, and gets no weight.
            rise = (0.5 + (middles - start) / self.margins[axis]).clip(0, 1) if start else 1.0
            fall = (0.5 + (end - middles) / self.margins[axis]).clip(0, 1) if end < size else 1.0
            first = line[0] * factor - (
                self._filter.origin[axis] if self._filter and self._filter.boundary == "full" else 0
            )
            low, high = max(-first, 0), min(len(middles), canvas.shape[1 + axis] - first)
            high = max(high, low)
            weights.append((np.ones(len(middles)) * rise * fall)[low:high].astype(np.float32))
            inside.append(slice(low, high))
            place.append(slice(first + low, first + high))
        canvas[:, *place] += image[:, *inside] * reduce(np.multiply.outer, weights)

    def _lines(self, tile: Tile) -> list[Array]:
        triples = zip(tile, self.margins, self.geometry.measured.spatial, strict=True)
        return [self._line(start - margin, end + margin, size) for (start, end), margin, size in triples]

    def _line(self, start: int, end: int, size: int) -> Array:
        if self._wraps:
            return np.arange(start, end)
        start, end = max(start, 0), min(end, size)
        # A filter pads its own grid to a length with a quick FFT. Other tiles take more margin to get one.
        length = end - start if self._filter else min(next_fast_len(end - start, real=True), size)
        return np.arange(length) + min(start, size - length)

    @property
    def _filter(self) -> stages.Filter | None:
        return next((stage for stage in self.geometry.stages if isinstance(stage, stages.Filter)), None)

    @property
    def _wraps(self) -> bool:
        return self._filter is not None and self._filter.boundary == "periodic"


def single_tile(problem: Problem) -> Tiling | None:
    """None unless the operator is local: at most one filter and then masks, or MRI with a complete axis."""
    geometry, readout = problem.geometry, readout_axis(problem)
    shape = geometry.measured.spatial
    radii = np.zeros(len(shape), int)
    match geometry.stages:
        case (stages.Filter() as stage,):
            radii = np.array([ceil(stage.radius(axis, _MASS) / stage.factor[axis]) for axis in range(len(shape))])
        case (_, *_) if readout is None:
            return None
        case (_, *_):
            radii = np.where(np.arange(len(shape)) == readout, 0, shape)  # these axes are never cut
    margins = np.minimum(2 * radii + _CONTEXT[long_axes(shape)], np.subtract(shape, 1))
    return Tiling(geometry, (1,) * len(shape), tuple(margins.tolist()), readout)


def most_typical(pieces: Iterable[Problem]) -> int:
    """Of problems with one item each: that whose detail is nearest the mean, since errors add up as detail does."""
    details, counts = [], []
    for piece in pieces:
        values, observed = piece.measurement, piece.observed
        steps = np.diff(values)[observed[..., 1:] & observed[..., :-1]]
        details.append(float(np.abs(steps).mean(dtype=np.float64)) if steps.size else 0.0)
        counts.append(observed.reshape(observed.shape[1], -1).mean(1).min())
    distance = np.abs(np.subtract(details, np.average(details, weights=np.add(counts, 1e-9))))
    return int(np.where(2 * np.array(counts) >= max(counts), distance, np.inf).argmin())

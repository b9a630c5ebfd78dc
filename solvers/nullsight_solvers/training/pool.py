"""The part of a collection that is in memory, and random batches from it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle
from math import ceil, prod

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from nullsight_core.problem import Part
from nullsight_core.schemas import Array
from nullsight_solvers.batches import Batch
from nullsight_solvers.grids import Region, Shape
from nullsight_solvers.operators import Operator, build_operator
from nullsight_solvers.training.shelves import Shelf, load

# Values in memory. A larger collection streams through.
CAPACITY = 2**27
# How often the values of a streamed file are drawn, on average, before it makes way: more reads less.
_REUSE = 2
# One item in so many is kept for validation, and no more than the last number in all.
_HELD_EVERY, _MOST_HELD = 20, 256
# Operators kept on the device.
_MOST_OPERATORS = 64


@dataclass(frozen=True)
class Sample:
    batch: Batch
    frame: Region
    """Where the reference lies in the operator's signal."""
    zero: Tensor
    reference: Tensor | None


@dataclass(frozen=True)
class _Stock:
    shelf: Shelf
    items: dict[bool, Array]
    """Those for training, and under True those for validation."""


class Pool:
    def __init__(
        self, parts: Sequence[Part], items: Sequence[int], with_references: bool, device: torch.device, rng: Generator
    ) -> None:
        """`items` is the number in each part."""
        self.parts, self.with_references, self.device = parts, with_references, device
        self._first = [0, *accumulate(items)]
        self._held_every = max(_HELD_EVERY, self._first[-1] // _MOST_HELD)
        self._order = cycle(rng.permutation(len(parts)).tolist())
        self._stocks: deque[_Stock] = deque()
        self._operators: dict[tuple[int, Shape, bool], tuple[Operator, Region]] = {}
        self._indices: dict[tuple[int, bool], tuple[Array, Array, Array]] = {}
        self._drawn = 0
        size = 0
        while len(self._stocks) < len(parts) and (size < CAPACITY or len(self._stocks) < 2):
            size += self._load().size

    @property
    def shelves(self) -> list[Shelf]:
        return [stock.shelf for stock in self._stocks]

    @property
    def can_validate(self) -> bool:
        return any(len(stock.items[True]) for stock in self._stocks)

    def draw(self, rng: Generator, side: int, *, pixels: int = 0, items: int = 0, held: bool = False) -> Sample:
        """Windows of about `side` pixels, all through one operator: so many `items`, or enough to have `pixels`."""
        self._stream()
        owners, numbers, labels = self._index(side, held)
        first = rng.integers(len(labels))
        shelf = self._stocks[owners[first]].shelf
        window = shelf.window(side)
        operator, frame = self._operator(shelf, int(numbers[first]), window)
        count = items or ceil(pixels / prod(operator.signal_shape[1:]))
        chosen = rng.choice(np.flatnonzero(labels == labels[first]), count)
        places = rng.random((count, len(window)))
        pieces = (
            self._stocks[owner].shelf.cut(item, window, place)
            for owner, item, place in zip(owners[chosen].tolist(), numbers[chosen].tolist(), places, strict=True)
        )
        y, observed, sigma, zero, *reference = (torch.stack(each).to(self.device) for each in zip(*pieces, strict=True))
        self._drawn += y.numel()
        batch = Batch(operator, y, observed.float(), sigma, shelf.geometry.is_image)
        return Sample(batch, frame, zero, reference[0] if reference else None)

    def _load(self) -> Shelf:
        number = next(self._order)
        shelf = load(self.parts[number], self.with_references)
        items = np.arange(len(shelf.y))
        is_held = (self._first[number] + items) % self._held_every == _HELD_EVERY // 2
        self._stocks.append(_Stock(shelf, {True: items[is_held], False: items[~is_held]}))
        self._indices.clear()
        return shelf

    def _stream(self) -> None:
        if len(self._stocks) < len(self.parts) and self._drawn > _REUSE * self._stocks[0].shelf.size:
            self._drawn = 0
            self._stocks.popleft()
            self._load()

    def _index(self, side: int, held: bool) -> tuple[Array, Array, Array]:
        """For each item in memory: its stock, its number there, and a label that those of one batch share."""
        if (side, held) not in self._indices:
            # A window is a scene that goes on, and the whole may have a boundary; so the two never mix.
            shapes = [(shelf.window(side), shelf.window(side) == shelf.y.shape[2:]) for shelf in self.shelves]
            items = [stock.items[held] for stock in self._stocks]
            owners = np.repeat(np.arange(len(items)), list(map(len, items)))
            families = np.concatenate([shelf.families[own] for shelf, own in zip(self.shelves, items, strict=True)])
            self._indices[side, held] = (
                owners,
                np.concatenate(items),
                families ^ np.array(list(map(hash, shapes)))[owners],
            )
        return self._indices[side, held]

    def _operator(self, shelf: Shelf, item: int, window: Shape) -> tuple[Operator, Region]:
        key = (int(shelf.families[item]), window, window == shelf.y.shape[2:])
        if key not in self._operators:
            if len(self._operators) == _MOST_OPERATORS:
                del self._operators[next(iter(self._operators))]
            complete = torch.ones(shelf.y.shape[1], *window, device=self.device)
            self._operators[key] = build_operator(shelf.geometry_of(item, window), complete)
        return self._operators[key]

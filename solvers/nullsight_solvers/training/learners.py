"""What the trainer needs of a method: a network, and the loss of one step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any

from numpy.random import Generator
from torch import Tensor, nn

from nullsight_core.problem import Survey
from nullsight_core.schemas.models import Architecture
from nullsight_core.schemas.training import TrainingOptions
from nullsight_solvers.batches import Batch
from nullsight_solvers.networks.stored import NETWORKS
from nullsight_solvers.randomness import Random
from nullsight_solvers.training.pool import Pool, Sample

# A window's side by the number of spatial axes: wider has less border, narrower puts more pictures in a batch.
_SIDE = {1: 512, 2: 48, 3: 24}
# Pixels in a batch, and whole signals in one: few enough for many steps on a processor, or enough to fill a GPU.
_PIXELS = {"cpu": 2**14, "cuda": 2**18}
_SIGNALS = {"cpu": 128, "cuda": 512}
# A window of k-space is a strip across the whole picture, so a batch needs more pixels to hold several.
_LONGER = 2


@dataclass(frozen=True)
class Turn:
    """What one step of training may draw on."""

    survey: Survey
    pool: Pool
    rng: Generator
    random: Random
    fraction: float
    """Of the training that is done."""


class Learner(nn.Module, ABC):
    rate: float
    """The highest learning rate."""
    decay = 0.0
    """How many times the convolutions' weights would shrink by e over the whole training, at the highest rate."""
    is_used_as_validated = True
    """Whether `estimate` is how the model will be used, so that validation may choose between its weights."""

    def __init__(self, turn: Turn, options: TrainingOptions, is_whole: bool, **design: Any) -> None:
        """With `is_whole`, the network takes signals of one size, and all of each at once."""
        super().__init__()
        shelf, device = turn.pool.shelves[0], "cpu" if turn.random.device.type == "cpu" else "cuda"
        dimensions = len(shelf.geometry.signal.spatial)
        self.side, self.pixels = _SIDE[dimensions], _PIXELS[device]
        if shelf.readout is not None:
            self.side, self.pixels = self.side * 2 // 3, _LONGER * self.pixels
        if is_whole:
            self.side = max(shelf.geometry.signal.spatial)
            grid = turn.pool.draw(turn.rng, self.side, items=1).batch.operator.signal_shape[1:]
            self.pixels = _SIGNALS[device] * prod(grid)
            design |= {"signal_shape": turn.survey.shape, "support": grid}
        self.options, self.is_paper = options, options.preset == "paper"
        self.design = Architecture(
            channels=shelf.geometry.signal.channels * (1 + shelf.is_complex),
            is_complex=shelf.is_complex,
            dimensions=dimensions,
            **design,
        )
        self.network: Any = NETWORKS[self.design.kind](self.design, turn.random)

    @abstractmethod
    def loss(self, turn: Turn) -> Tensor: ...

    @abstractmethod
    def estimate(self, batch: Batch) -> Tensor:
        """The signals that the model makes of these measurements."""

    def draw(self, turn: Turn, held: bool = False) -> Sample:
        return turn.pool.draw(turn.rng, self.side, pixels=self.pixels, held=held)

"""What a method is given and what it gives back."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from torch import Tensor

from nullsight_core.problem import Model
from nullsight_core.schemas import Effort
from nullsight_solvers.data import Data
from nullsight_solvers.grids import Region
from nullsight_solvers.noise_model import NoiseModel
from nullsight_solvers.randomness import Random
from nullsight_solvers.units import Units
from nullsight_solvers.validation import Validation


@dataclass(frozen=True)
class Task:
    """One item of a problem, at unit scale. The reference is not here: no method can see it."""

    data: Data
    frame: Region
    """The part of the operator's signal that is returned."""
    units: Units
    cutoff: float
    """The relative gain below which the signal is lost in the noise."""
    is_complex: bool
    only_masks: bool
    """Whether the operator passes every frequency, and at most leaves holes."""
    validation: Validation
    effort: Effort
    seed: int
    noise: NoiseModel
    is_stabilised: bool = False
    """Whether the signal is `noise.growth.stabilise` of the one that is wanted."""
    model: Model | None = None
    outcomes: dict[str, "Outcome"] = field(default_factory=dict)
    """Kept by methods that others start from, so that each runs once."""
    choices: dict[str, Any] = field(default_factory=dict)
    """What tuning chose, at unit scale. The pieces of a large input share it, so that only the first is tuned."""

    def random(self) -> Random:
        """The same numbers for every method, so that one runs alike alone and within `auto`."""
        return Random(self.seed, self.data.y.device)


@dataclass(frozen=True)
class Iterate:
    image: Tensor
    stage: str
    fraction: float
    """Of the method's work, roughly."""
    risk: float | None = None
    """The estimated error, on the iterates that were scored."""


@dataclass(frozen=True)
class Outcome:
    image: Tensor
    validated: Tensor | None
    """The same estimate made from the validation's training data alone."""
    parameters: dict[str, Any] = field(default_factory=dict)
    converged: bool = False
    atoms: Tensor | None = None

    def noting(self, **parameters: Any) -> "Outcome":
        return replace(self, parameters={**self.parameters, **parameters})


Steps: TypeAlias = Generator[Iterate, None, Outcome]
_T = TypeVar("_T")


def portion(
    steps: Generator[Iterate, None, _T], start: float, end: float, name: str = ""
) -> Generator[Iterate, None, _T]:
    """Run `steps` as the part of a method's work between two fractions."""
    while True:
        try:
            iterate = next(steps)
        except StopIteration as stop:
            return stop.value
        stage = f"{name} {iterate.stage}".lstrip()
        yield replace(iterate, stage=stage, fraction=start + (end - start) * iterate.fraction)

"""What to learn from, and how."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from nullsight_core.schemas.base import InputError, Strict, validating
from nullsight_core.schemas.methods import Presets
from nullsight_core.schemas.operators import Identity, OperatorSpec

TrainedMethod: TypeAlias = Literal["moi", "pnp", "cdl", "dictionary"]
Names: TypeAlias = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]


class Group(Strict):
    """The measurements that one operator made."""

    operator: OperatorSpec | str = Identity()
    """A spec. A string is a spec's path in a file on disk, and a stored operator's name or id over REST."""
    measurements: Names
    """Paths or patterns in a file on disk, and the ids of uploaded files over REST."""
    axes: str | None = Field(None, max_length=8)
    """Of each file, such as NYX for a stack of pictures."""
    references: Names | None = None
    """The clean signals, file for file. Only supervised training reads them."""


def references_of(group: Group) -> tuple[str | None, ...]:
    """One for each file of measurements."""
    count = len(group.measurements)
    if group.references and len(group.references) != count:
        raise InputError(f"references: {len(group.references)} for {count} of measurements; they pair file for file")
    return group.references or (None,) * count


class Collection(Strict):
    groups: tuple[Group, ...] = Field(min_length=1)


class TrainingOptions(Presets):
    loss: Literal["default", "splitting", "supervised"] = "default"
    """The preset's own loss, measurement splitting alone, or the error against references."""
    steps: int | None = Field(None, ge=1)
    """Take so many steps, if the time allows. Unlike a time, this gives the same model again."""


class MoiTraining(TrainingOptions):
    network: Literal["unrolled", "unet", "mlp"] | None = None
    width: int | None = Field(None, ge=4, le=1024)
    """Features in a layer."""


class DictionaryTraining(TrainingOptions):
    atoms: int | None = Field(None, ge=1, le=4096)
    atom_size: int | None = Field(None, ge=2, le=32)
    """An atom's side in pixels. Through a matrix, and by default in a small signal, an atom is all of it."""
    weight: float | None = Field(None, gt=0)
    """λ, for measurements scaled to unit deviation."""


TRAINING_OPTIONS: dict[TrainedMethod, type[TrainingOptions]] = {
    "moi": MoiTraining,
    "pnp": TrainingOptions,
    "cdl": DictionaryTraining,
    "dictionary": DictionaryTraining,
}


class TrainingRecipe(Strict):
    """How to train: everything in a request but the collection."""

    method: TrainedMethod = "moi"
    seconds: float = Field(600, gt=0)
    """The time budget."""
    options: dict[str, Any] = Field(default_factory=dict)
    seed: int = Field(0, ge=0, lt=2**63)
    force: bool = False
    """Train even if the operators leave a part of the signal that nothing can teach."""

    def method_options(self) -> TrainingOptions:
        with validating("options"):
            return TRAINING_OPTIONS[self.method].model_validate(self.options)

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        self.method_options()
        return self

"""The methods' options, and the recipe that names a method. An option left out is chosen automatically."""

from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from nullsight_core.schemas.base import Strict, validating

Effort: TypeAlias = Literal["fast", "balanced", "best"]
MethodName: TypeAlias = Literal["auto", "pseudoinverse", "tv", "wavelet", "cdl", "dictionary", "dip", "pnp", "moi"]


class Options(Strict):
    """No options."""


class Presets(Options):
    preset: Literal["default", "paper"] = "default"
    """With "paper", the method runs as its paper states it."""


class Regularised(Presets):
    """A method that weighs a prior against the data."""

    weight: float | None = Field(None, gt=0)
    """λ, as the report gives it."""


class WaveletOptions(Regularised):
    wavelet: str | None = Field(None, pattern=r"^(haar|(db|sym)([2-9]|10)|coif[1-5])$")
    """haar, db2 to db10, sym2 to sym10, or coif1 to coif5."""
    levels: int | None = Field(None, ge=1, le=8)


class CdlOptions(Regularised):
    atoms: int | None = Field(None, ge=1, le=256)
    """How many atoms to learn."""
    atom_size: int | None = Field(None, ge=2, le=32)
    """An atom's side in pixels."""


class DipOptions(Presets):
    steps: int | None = Field(None, ge=1, le=100_000)
    """Train for so many steps, instead of until the estimated error stops falling."""


class PnpOptions(Regularised):
    patch_size: int | None = Field(None, ge=2, le=12)
    """A patch's side in pixels."""


OPTIONS: dict[MethodName, type[Options]] = {
    "auto": Options,
    "pseudoinverse": Options,
    "tv": Regularised,
    "wavelet": WaveletOptions,
    "cdl": CdlOptions,
    "dictionary": CdlOptions,
    "dip": DipOptions,
    "pnp": PnpOptions,
    "moi": Options,
}


class Recipe(Strict):
    """How to reconstruct: everything in a request but the arrays and the operator."""

    method: MethodName = "auto"
    effort: Effort = "balanced"
    options: dict[str, Any] = Field(default_factory=dict)
    """The method's own options."""
    axes: str | None = Field(None, max_length=8)
    """A letter for each axis of the measurement: Z, Y, X, C for channels, T and N for separate items."""
    seed: int = Field(0, ge=0, lt=2**63)
    peak: float | None = Field(None, gt=0)
    """The peak of PSNR and SSIM, in place of the one that the reference implies."""
    force: bool = False
    """Use the given model even if it was trained for another operator."""

    def method_options(self) -> Options:
        with validating("options"):
            return OPTIONS[self.method].model_validate(self.options)

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        self.method_options()
        return self

"""Where an array's samples lie and what they measure: what a file says beyond its values and axis letters."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from nullsight_core.schemas.base import Strict
from nullsight_core.schemas.operators import Chain, Downsample, OperatorSpec

Card: TypeAlias = bool | int | float | str
_Row: TypeAlias = tuple[float, float, float, float]
_SPATIAL = "ZYX"


class Spacing(Strict):
    """The distance between the samples of one axis."""

    step: float = Field(gt=0)
    unit: Literal["µm", "s"] = "µm"
    origin: float = 0.0
    """The position of the first sample."""


class Metadata(Strict):
    """Everything goes by an axis's position and not by its letter, so it survives a user's own `axes`."""

    unit: str | None = None
    """Of the values, in the file's own words."""
    spacing: tuple[Spacing | None, ...] = ()
    """For each axis, or empty."""
    affine: tuple[_Row, _Row, _Row] | None = None
    """From the first three indices and a 1, to millimetres towards right, anterior and superior."""
    space: int = Field(1, ge=1, le=5)
    """NIfTI's code for the affine's world: scanner, aligned, Talairach, MNI or another template."""
    cards: dict[str, Card] = Field(default_factory=dict)
    """FITS keywords of the world coordinates and the observation. FITS counts axes from the last."""

    def by_letter(self, axes: str) -> dict[str, Spacing]:
        """The spacings that suit these axes: lengths for space, and a time for T."""
        units = dict.fromkeys(_SPATIAL, "µm") | {"T": "s"}
        pairs = zip(axes, self.spacing, strict=False)
        return {letter: spacing for letter, spacing in pairs if spacing and spacing.unit == units.get(letter)}

    def for_result(
        self, spec: OperatorSpec, axes: str, shape: Sequence[int], result_axes: str, result_shape: Sequence[int]
    ) -> Self:
        """A measurement's metadata, given its settled axes and shape, as it holds for the reconstruction."""
        steps = spec.steps if isinstance(spec, Chain) else (spec,)
        kinds: set[str] = {step.kind for step in steps}
        downsamples = [step for step in steps if isinstance(step, Downsample)]
        if not kinds & {"mri", "matrix", "radon"}:
            grids = (_grid(downsamples, axes, *axis) for axis in zip(axes, shape, result_shape, strict=True))
            return self._regridded(*np.transpose(list(grids)).tolist())
        known = self.by_letter(axes)
        kept = {"T": known.get("T")}
        if "radon" in kinds and not downsamples:  # a slice has the detector's pixels, and a row gives a slice
            kept |= {"Z": known.get("Y") or known.get("Z"), "Y": known.get("X"), "X": known.get("X")}
        spacing = tuple(kept.get(letter) for letter in result_axes)
        # The orthonormal FFT alone keeps the unit.
        return type(self)(unit=self.unit if "mri" in kinds else None, spacing=spacing if any(spacing) else ())

    def _regridded(self, factors: list[float], offsets: list[float]) -> Self:
        """On the grid where the old index i becomes factor·i + offset."""
        if set(factors) == {1} and not any(offsets):
            return self
        spacing = tuple(
            old and Spacing(step=old.step / factor, unit=old.unit, origin=old.origin - old.step * offset / factor)
            for old, factor, offset in zip(self.spacing, factors, offsets, strict=False)
        )
        to_old = np.eye(4)
        for axis, (factor, offset) in enumerate(zip(factors[:3], offsets, strict=False)):
            to_old[axis, [axis, 3]] = 1 / factor, -offset / factor
        affine = self.affine and (np.array(self.affine) @ to_old).tolist()
        cards = _regrid_cards(self.cards, factors[::-1], offsets[::-1])
        return type(self)(unit=self.unit, spacing=spacing, affine=affine, space=self.space, cards=cards)


def _grid(downsamples: list[Downsample], axes: str, letter: str, measured: int, result: int) -> tuple[float, float]:
    """The factor and offset that take a measurement's index on one axis to the result's."""
    if letter not in _SPATIAL:
        return 1, 0
    from_end = sum(later in axes for later in _SPATIAL[_SPATIAL.index(letter) :])
    factor, offset = 1, 0.0
    for step in downsamples:
        block = step.factor[-min(from_end, len(step.factor))]
        # A sample is at its block's middle. A kernel of odd size cannot be, in an even block, and comes just before.
        odd = step.kernel is not None and (1, 1, 1, *np.shape(step.kernel))[-from_end] % 2
        offset += factor * ((block - 1) // 2 if odd else (block - 1) / 2)
        factor *= block
    return factor, offset - (measured * factor - result + 1) // 2


def _regrid_cards(cards: Mapping[str, Card], factors: list[float], offsets: list[float]) -> dict[str, Card]:
    """After Greisen and Calabretta's linear transformation, and the SIP polynomials of the pixel offsets."""
    factor, offset = dict(enumerate(factors, 1)), dict(enumerate(offsets, 1))
    changed = dict(cards)
    for key in cards:  # the standard's defaults change too, so spell them out
        if match := re.fullmatch(r"(?:CTYPE|CRVAL|CRPIX|CDELT)(\d)([A-Z]?)", key):
            changed.setdefault(f"CRPIX{match[1]}{match[2]}", 0.0)
            if not any(re.fullmatch(rf"CD\d_\d{match[2]}", other) for other in cards):
                changed.setdefault(f"CDELT{match[1]}{match[2]}", 1.0)
    for key, value in changed.items():
        match = re.fullmatch(r"(CRPIX|CDELT|CD|PC|AP?_|BP?_)(\d)(?:_(\d))?[A-Z]?", key)
        if not match or isinstance(value, str):
            continue
        name, i, j = match[1], int(match[2]), int(match[3] or 0)
        if name == "CRPIX":  # counted from 1
            changed[key] = (value - 1) * factor.get(i, 1) + offset.get(i, 0) + 1
        elif name in ("CDELT", "CD"):
            changed[key] = value / factor.get(j or i, 1)
        elif name == "PC":
            changed[key] = value * factor.get(i, 1) / factor.get(j, 1)
        else:
            changed[key] = value * factor.get(1 if name[0] == "A" else 2, 1) / (factor[1] ** i * factor.get(2, 1) ** j)
    return changed

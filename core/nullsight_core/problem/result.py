"""What a reconstruction returns."""

from dataclasses import dataclass

from nullsight_core.schemas import Array, Report


@dataclass(frozen=True)
class Result:
    """The three images share one shape, the axes `report.axes`, and the measurement's units."""

    image: Array
    range_part: Array
    """The part of `image` that the operator sees."""
    backprojection: Array
    """The measurement put on the signal's grid for display, with NaN in its holes."""
    report: Report
    atoms: Array | None = None
    """What `cdl` learned, as (atom, channel, *spatial)."""

    @property
    def kernel_part(self) -> Array:
        """The part of `image` that comes from the prior alone."""
        return self.image - self.range_part

"""What a set of operators can teach."""

from typing import Literal

from nullsight_core.schemas.base import Record
from nullsight_core.schemas.report import Finding


class Unseen(Record):
    """What none of the operators sees."""

    space: Literal["pixels", "frequencies", "directions"]
    count: int
    examples: list[list[float]]
    """The first pixels by index, or the lowest frequencies in cycles per pixel."""


class Analysis(Record):
    """Counts are for one channel."""

    shape: tuple[int, ...]
    n: int
    """Values in the signal."""
    operators: int
    """G, the number of different operators."""
    m: float
    """Measurements that an operator makes, on average."""
    rank: int
    """Of all the operators stacked."""
    rank_is_exact: bool
    """If not, `rank` is an upper bound."""
    unseen: Unseen
    necessary_m: float
    """n/G. With fewer measurements the rank cannot reach n."""
    sufficient_m: float | None
    """k + n/G, given the signals' dimension k. More than this is enough for generic matrices."""
    max_sparsity: int
    """The most atoms s, out of n, in a signal that can be recovered: m ≥ 2s·ln(n/s)."""
    symmetry: Literal["shifts", "rotations", "scale"] | None
    """What makes up for a rank that falls short."""
    learnable: bool
    verdict: str
    findings: list[Finding]

"""Every entrant on every case that it takes."""

import platform
import warnings
from collections.abc import Iterator, Sequence
from importlib.metadata import distributions

from benchmarks.cases import Case, generate, sample_scenes
from benchmarks.table import Row
from benchmarks.timing import Entrant, measure

_WARM_UP_SIZE = 64
_PACKAGES = {"nullsight", "torch", "numpy", "scikit-image", "deepinv", "sporco", "bm3d"}
_WARM_UP_TASKS = {"identity": "denoise", "blur": "blur-gauss", "mri": "mri4"}


def run(entrants: Sequence[Entrant], cases: Sequence[Case]) -> Iterator[Row]:
    """Entrants take turns on each case, so that a change in the machine's load falls on all of them."""
    machine = {
        "machine": platform.machine(),
        "versions": {package.name: package.version for package in distributions() if package.name in _PACKAGES},
    }
    warm = set()
    for case in cases:
        for entrant in entrants:
            if not entrant.accepts(case):
                continue
            with warnings.catch_warnings(action="ignore" if entrant.is_peer else None):
                if (entrant.name, case.spec.kind) not in warm:
                    warm.add((entrant.name, case.spec.kind))
                    _warm_up(entrant, case.spec.kind)
                row = measure(entrant, case)
            yield row | machine


def _warm_up(entrant: Entrant, kind: str) -> None:
    """One untimed attempt at a small case, to pay for imports, compilation and first allocations."""
    task = _WARM_UP_TASKS.get(kind, "inpaint-20db")
    next(entrant.attempts(next(generate(sample_scenes(["camera"], _WARM_UP_SIZE), [task], 0))))

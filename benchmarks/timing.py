"""Timed attempts at a case, and the row that records the best of them."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchmarks.cases import Case
from nullsight_core.schemas import Array


@dataclass
class Stopwatch:
    """Adds up the time spent in its `with` blocks. CPU time counts every thread."""

    cpu: float = 0.0
    wall: float = 0.0

    def __enter__(self) -> "Stopwatch":
        self._start = time.process_time(), time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        self.cpu += time.process_time() - self._start[0]
        self.wall += time.perf_counter() - self._start[1]


@dataclass(frozen=True)
class Attempt:
    """One setting's score, and the time that it takes from a cold start."""

    psnr: float | None
    cpu: float
    wall: float
    setting: dict[str, Any]
    resumes: bool = False
    """Whether this went on from the attempt before, whose time it then includes."""


@dataclass(frozen=True)
class Entrant:
    name: str
    attempts: Callable[[Case], Iterator[Attempt]]
    accepts: Callable[[Case], bool] = field(default=lambda case: True)
    is_peer: bool = True


def sweep(case: Case, solve: Callable[[float], Array], name: str, values: Iterable[float]) -> Iterator[Attempt]:
    for value in values:
        with Stopwatch() as watch:
            estimate = solve(value)
        yield Attempt(case.psnr(estimate), watch.cpu, watch.wall, {name: value})


def measure(entrant: Entrant, case: Case) -> dict[str, Any]:
    """The attempt closest to the truth, with its own time and that of the whole search."""
    attempts = list(entrant.attempts(case))
    best = max(attempts, key=lambda attempt: attempt.psnr or 0)
    continued = [attempt.resumes for attempt in attempts[1:]] + [False]
    runs = [attempt for attempt, went_on in zip(attempts, continued, strict=True) if not went_on]
    return {
        "task": case.task,
        "image": case.image,
        "name": entrant.name,
        "peer": entrant.is_peer,
        "psnr": best.psnr,
        "cpu_seconds": best.cpu,
        "wall_seconds": best.wall,
        "search_cpu_seconds": sum(run.cpu for run in runs),
        "search_wall_seconds": sum(run.wall for run in runs),
        "setting": best.setting,
    }

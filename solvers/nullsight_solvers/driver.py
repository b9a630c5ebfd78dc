"""The one loop that runs every method: progress, cancellation, the deadline and non-finite values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf, isfinite
from time import monotonic

from nullsight_core.schemas import Progress
from nullsight_solvers.task import Iterate, Outcome, Steps

_SECONDS_BETWEEN_REPORTS, _SECONDS_BETWEEN_PREVIEWS = 0.1, 0.5


class Cancelled(Exception):
    """The caller asked the run to stop."""


class SolverError(RuntimeError):
    """The method failed on input that was valid."""


@dataclass
class Driver:
    """Runs one method on each of `items` in turn."""

    items: int
    on_progress: Callable[[Progress], None] | None = None
    cancelled: Callable[[], bool] | None = None
    time_limit: float | None = None
    iterations: int = 0
    timed_out: bool = False
    started: float = field(default_factory=monotonic)
    _reported: float = -inf
    _previewed: float = field(default_factory=monotonic)

    def run(self, steps: Steps, item: int, preview: Callable[[Iterate], None] | None = None) -> Outcome:
        """The method's outcome or, at the deadline, its iterate of least estimated error."""
        best: Iterate | None = None
        while True:
            try:
                iterate = next(steps)
            except StopIteration as stop:
                return _checked(stop.value)
            self.iterations += 1
            if self.cancelled and self.cancelled():
                raise Cancelled
            if iterate.risk is not None and not isfinite(iterate.risk):
                raise _diverged()
            best = _better(best, iterate)
            now = monotonic()
            self._report(iterate, item, now)
            if preview and now - self._previewed >= _SECONDS_BETWEEN_PREVIEWS:
                self._previewed = now
                preview(iterate)
            # Each item has an equal share, so that the last ones are not left with none.
            if self.time_limit is not None and now - self.started > self.time_limit * (item + 1) / self.items:
                self.timed_out = True
                return _checked(Outcome(best.image, None))

    def _report(self, iterate: Iterate, item: int, now: float) -> None:
        if self.on_progress and now - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported = now
            fraction = min((item + iterate.fraction) / self.items, 1.0)
            self.on_progress(Progress(stage=iterate.stage, fraction=fraction, iteration=self.iterations))


def _better(best: Iterate | None, latest: Iterate) -> Iterate:
    """The scored iterate of least risk; until one is scored, the latest."""
    if best is None or best.risk is None:
        return latest
    return latest if latest.risk is not None and latest.risk < best.risk else best


def _checked(outcome: Outcome) -> Outcome:
    if not outcome.image.isfinite().all():
        raise _diverged()
    return outcome


def _diverged() -> SolverError:
    return SolverError("the method diverged to non-finite values; leave its options out, or try another method")

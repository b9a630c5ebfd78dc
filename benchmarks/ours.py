"""nullsight as an entrant. It never sees the truth, and its time includes its own tuning and its report."""

from collections.abc import Iterator

from benchmarks.cases import Case
from benchmarks.timing import Attempt, Entrant, Stopwatch
from nullsight_core.schemas import Recipe, validating


def entrant(name: str) -> Entrant:
    """The entrant named METHOD or METHOD:EFFORT."""
    with validating():
        recipe = Recipe.model_validate(dict(zip(("method", "effort"), name.split(":", 1), strict=False)))

    def attempts(case: Case) -> Iterator[Attempt]:
        from nullsight_solvers import reconstruct

        with Stopwatch() as watch:
            result = reconstruct(case.measurement, case.spec, recipe, device="cpu")
        report = result.report
        setting = {
            "method": report.method,
            "iterations": report.iterations,
            **report.model_dump(mode="json")["parameters"],
        }
        yield Attempt(case.psnr(result.image), watch.cpu, watch.wall, setting)

    return Entrant(name, attempts, is_peer=False)

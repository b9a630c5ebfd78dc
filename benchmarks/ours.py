"""nullsight as an entrant. It never sees the truth, and its time includes its own tuning and its report.

Its oracle is the same method with its one parameter chosen by the truth, which shows what self-tuning loses.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks.cases import Case
from benchmarks.timing import Attempt, Entrant, Stopwatch
from nullsight_core.problem import build_problem
from nullsight_core.schemas import Recipe, validating

# The oracle walks away from the chosen weight by this ratio, both ways, while the PSNR gains so much.
_RATIO, _GAIN, _MOST_STEPS = 1.6, 0.02, 6
_LONGER = 3


def entrants(name: str, device: str, with_oracle: bool) -> list[Entrant]:
    """The entrant named METHOD or METHOD:EFFORT, and on request its oracle."""
    with validating():
        recipe = Recipe.model_validate(dict(zip(("method", "effort"), name.split(":", 1), strict=False)))
    chosen: dict[str, Attempt] = {}

    def attempts(case: Case) -> Iterator[Attempt]:
        chosen[case.task + case.image] = _attempt(case, recipe, device, {})
        yield chosen[case.task + case.image]

    def oracle(case: Case) -> Iterator[Attempt]:
        own = chosen.get(case.task + case.image) or next(attempts(case))
        yield own
        yield from (_iterates if recipe.method == "dip" else _weights)(case, recipe, device, own)

    has_oracle = with_oracle and recipe.method not in ("auto", "pseudoinverse")
    return [Entrant(name, attempts, is_peer=False), *([Entrant(f"{name} oracle", oracle)] if has_oracle else [])]


def _attempt(case: Case, recipe: Recipe, device: str, options: dict[str, Any]) -> Attempt:
    from nullsight_solvers import reconstruct

    with Stopwatch() as watch:
        result = reconstruct(case.measurement, case.spec, recipe.model_copy(update={"options": options}), device=device)
    report = result.report
    setting = {"method": report.method, "iterations": report.iterations, **report.parameters}
    return Attempt(case.psnr(result.image), watch.cpu, watch.wall, setting)


def _weights(case: Case, recipe: Recipe, device: str, own: Attempt) -> Iterator[Attempt]:
    for ratio in (_RATIO, 1 / _RATIO):
        last = own
        for _ in range(_MOST_STEPS):
            attempt = _attempt(case, recipe, device, {"weight": last.setting["weight"] * ratio})
            yield attempt
            if (attempt.psnr or 0) < (last.psnr or 0) + _GAIN:
                break
            last = attempt


def _iterates(case: Case, recipe: Recipe, device: str, own: Attempt) -> Iterator[Attempt]:
    """Every iterate of a run on all the data, three times as long as the one that stopped itself."""
    import torch

    from nullsight_solvers.methods.dip import Trainer
    from nullsight_solvers.methods.pilot import Pilot, pilot
    from nullsight_solvers.prepare import prepare
    from nullsight_solvers.solution import restore

    with Stopwatch() as watch:
        task = prepare(build_problem(case.measurement, case.spec), 0, None, recipe, torch.device(device))
        piloting = sum(1 for _ in pilot(task))
        trainer = Trainer(task, Pilot(task, task.outcomes["pilot"]))
    for step in range(1, _LONGER * (own.setting["iterations"] - piloting) + 1):
        with watch:
            image = trainer.step(task.data)
        estimate = restore(task, image).transpose(1, 2, 0)
        yield Attempt(case.psnr(estimate), watch.cpu, watch.wall, {"steps": step}, resumes=step > 1)

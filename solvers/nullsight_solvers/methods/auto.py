"""Run the methods that the effort allows, and blend their results by estimated error.

The risk is quadratic in the estimate, so that of any blend follows from the candidates' residuals. The trivial
answer is a candidate, and so the blend never scores worse than it. Under a blur with a floor, that answer is
Richardson–Lucy's.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from nullsight_core.schemas import Array, Effort, MethodName
from nullsight_core.schemas.methods import OPTIONS, DipOptions, Options
from nullsight_solvers.data import LARGEST_MISFIT
from nullsight_solvers.grids import total
from nullsight_solvers.methods.cdl import cdl
from nullsight_solvers.methods.dictionary import dictionary
from nullsight_solvers.methods.dip import dip
from nullsight_solvers.methods.moi import moi
from nullsight_solvers.methods.pnp import pnp
from nullsight_solvers.methods.pseudoinverse import pseudoinverse
from nullsight_solvers.methods.richardson_lucy import richardson_lucy
from nullsight_solvers.methods.splines import mend
from nullsight_solvers.methods.tv import passed, tv
from nullsight_solvers.methods.wavelet import wavelet
from nullsight_solvers.task import Outcome, Steps, Task, portion
from nullsight_solvers.validation import Validation

CANDIDATES: dict[MethodName, Callable[[Task, Any], Steps]] = {
    "tv": tv,
    "pseudoinverse": pseudoinverse,
    "wavelet": wavelet,
    "cdl": cdl,
    "pnp": pnp,
    "dip": dip,
    "moi": moi,
    "dictionary": dictionary,
}
# Who runs at each effort, and about what share of the time it takes.
_PLANS: dict[Effort, dict[MethodName, float]] = {
    "fast": {"tv": 0.15, "pseudoinverse": 0.05, "pnp": 0.8},
    "balanced": {"tv": 0.04, "pseudoinverse": 0.01, "cdl": 0.1, "pnp": 0.85},
    "best": {"tv": 0.02, "pseudoinverse": 0.01, "wavelet": 0.03, "cdl": 0.06, "pnp": 0.63, "dip": 0.25},
}
_EXTRA_SHARE = 0.1
# A blur that passes less than this resolves nothing as small as a patch, so a prior on patches has nothing to learn.
_LEAST_PASSED = 0.003
# A blend moves in steps of one part in so many.
_PARTS = 20
# A step must gain this share of the risk: less is within the score's own noise.
_WORTHWHILE = 0.002
# By how much a blend must beat Richardson–Lucy. The blend was chosen on the same score, which flatters it.
_STANDARD_ERRORS = 3.0


def auto(task: Task, options: Options) -> Steps:
    has_gaps = task.only_masks and task.validation.cell is not None and not task.data.observed.all()
    if not has_gaps:
        return (yield from _blended(task))
    outcome = yield from portion(_blended(task), 0, 1 - _EXTRA_SHARE)
    return (yield from portion(mend(task, outcome), 1 - _EXTRA_SHARE, 1))


def _blended(task: Task) -> Steps:
    known = task.choices.get("auto")
    plan = {name: entry for name, entry in _plan(task).items() if not known or known.get(name)}
    outcomes: dict[str, Outcome] = {}
    done, whole = 0.0, sum(share for _, share in plan.values())
    for name, (steps, share) in plan.items():
        outcomes[name] = yield from portion(steps, done / whole, (done + share) / whole, name)
        done += share
        if name == "tv" and "richardson_lucy" in outcomes and not known and _is_kernel_wrong(task, outcomes[name]):
            del outcomes[name]
            break
    validated = [outcome.validated for outcome in outcomes.values() if outcome.validated is not None]
    risks = _pair_risks(task.validation, validated)
    shares = [known[name] for name in outcomes] if known else _blend(risks).tolist()
    if not known and "richardson_lucy" in outcomes and not _clearly_beats_the_first(task, shares, validated):
        shares = [float(name == "richardson_lucy") for name in outcomes]
    task.choices["auto"] = dict(zip(outcomes, shares, strict=True))
    candidates = {
        name: {"share": share, "estimated_mse": max(risk, 0) * task.units.scale**2, **outcome.parameters}
        for (name, outcome), share, risk in zip(outcomes.items(), shares, risks.diagonal().tolist(), strict=True)
    }
    lift = task.data.lift
    return Outcome(
        total(share * lift(outcome.image) for share, outcome in zip(shares, outcomes.values(), strict=True) if share),
        total(share * lift(image) for share, image in zip(shares, validated, strict=True) if share),
        {"chosen": list(outcomes)[int(np.argmax(shares))], "candidates": candidates},
        atoms=outcomes["cdl"].atoms if "cdl" in outcomes else None,
    )


def _plan(task: Task) -> dict[str, tuple[Steps, float]]:
    """Each candidate, not yet started, and about what share of the time it takes."""
    alone = replace(task, model=None)
    plan = {str(name): (CANDIDATES[name](alone, OPTIONS[name]()), share) for name, share in _PLANS[task.effort].items()}
    if "dip" in plan:  # a longer run would cost more than all the others, and barely move the blend
        plan["dip"] = dip(replace(alone, effort="balanced"), DipOptions()), plan["dip"][1]
    if task.data.floor is not None and task.data.is_image:
        del plan["pseudoinverse"]  # it rings, and cut off at the floor its rings would add light
        if "auto" not in task.choices and passed(task) < _LEAST_PASSED:
            plan = {"tv": plan["tv"]}
        plan = {"richardson_lucy": (richardson_lucy(alone), plan["tv"][1] / 4), **plan}
    if task.model:
        method = task.model.card.method
        plan["model"] = CANDIDATES[method](task, OPTIONS[method]()), _EXTRA_SHARE
    return plan


def _is_kernel_wrong(task: Task, outcome: Outcome) -> bool:
    """Then the scores reward whatever fits the kernel's errors, and Richardson–Lucy at least keeps the flux."""
    return task.data.misfit(outcome.image) > LARGEST_MISFIT


def _clearly_beats_the_first(task: Task, shares: list[float], images: list[torch.Tensor]) -> bool:
    """The score is blind to side lobes that a blur removes again, so a tie goes to what rings least."""
    blend = total(share * task.data.lift(image) for share, image in zip(shares, images, strict=True))
    gain = task.validation.terms(images[0]) - task.validation.terms(blend)
    return bool(gain.sum() > _STANDARD_ERRORS * gain.norm())


def _pair_risks(validation: Validation, images: list[torch.Tensor]) -> Array:
    """The symmetric R for which a blend with shares a that sum to one has the risk aᵀRa."""
    residuals = [validation.residual(image) for image in images]
    weighed = torch.stack([validation.weigh(residual) for residual in residuals]).flatten(1).double()
    risks = (weighed @ (torch.stack(residuals) + validation.stein).flatten(1).double().T).cpu().numpy()
    return (risks + risks.T) / 2 - validation.floor


def _blend(risks: Array) -> Array:
    """Start with the best candidate, and move parts from one to another while that clearly helps."""
    unit = np.eye(len(risks), dtype=int)
    parts = _PARTS * unit[risks.diagonal().argmin()]
    while True:
        moves = [parts - unit[giver] + taker for giver in np.flatnonzero(parts) for taker in unit]
        better = min(moves, key=lambda move: move @ risks @ move)
        now = parts @ risks @ parts
        if not better @ risks @ better < now - _WORTHWHILE * abs(now):
            return parts / _PARTS
        parts = better

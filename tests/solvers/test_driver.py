"""Progress, cancellation, the deadline, divergence, and loops that leave a GPU alone."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from nullsight_core.schemas import Recipe
from nullsight_solvers import Cancelled, SolverError, driver, reconstruct
from nullsight_solvers.task import Iterate, Outcome
from tests.solvers.scenes import camera, holes, noise

NOISY = camera(32) + noise((32, 32), 0.05)
IDENTITY = {"kind": "identity"}


def test_progress_rises_to_the_end(device, monkeypatch):
    monkeypatch.setattr(driver, "_SECONDS_BETWEEN_REPORTS", 0)
    seen = []
    report = reconstruct(NOISY, IDENTITY, device=device, on_progress=seen.append).report
    fractions = [round(progress.fraction, 9) for progress in seen]
    assert fractions == sorted(fractions)
    assert (fractions[-1], seen[-1].iteration) == (1, report.iterations)


def test_a_run_stops_at_the_step_where_it_is_cancelled(device):
    answers = iter([False] * 5 + [True])
    with pytest.raises(Cancelled):
        reconstruct(NOISY, IDENTITY, device=device, cancelled=lambda: next(answers))


def test_the_deadline_gives_a_result_and_says_so(device):
    result = reconstruct(NOISY, IDENTITY, device=device, time_limit=0, reference=camera(32))
    assert (result.report.stop_reason, result.report.iterations) == ("deadline", 1)
    assert result.report.findings[-1].code == "deadline"
    assert result.report.psnr.full > 15


def test_the_deadline_keeps_the_iterate_of_least_risk():
    running = driver.Driver(1)

    def steps():
        for value, risk in enumerate([None, 3.0, 1.0, 2.0]):
            yield Iterate(torch.tensor(value), "tuning", 0, risk)
        running.time_limit = 0
        yield Iterate(torch.tensor(4), "tuning", 0)

    assert running.run(steps(), 0).image == 2


@pytest.mark.parametrize("risk", [None, float("nan")])
def test_divergence_is_a_failure(risk):
    def steps():
        yield Iterate(torch.tensor(torch.nan), "solving", 0, risk)
        return Outcome(torch.tensor(torch.nan), None)

    with pytest.raises(SolverError, match="diverged"):
        driver.Driver(1).run(steps(), 0)


class HostReads(TorchDispatchMode):
    """Counts the calls that make a GPU's host wait."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += any(name in str(function) for name in ("_local_scalar_dense", "nonzero", "check_errors"))
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", ["tv", "wavelet", "cdl", "pnp", "dip"])
@pytest.mark.parametrize("spec", [{"kind": "blur", "sigma": 1}, {"kind": "mask", "mask": holes((32, 32))}])
def test_most_steps_read_nothing_back_from_the_device(method, spec, device):
    counts = []
    recipe = Recipe(method=method, options={"steps": 50} if method == "dip" else {})
    with HostReads() as reads:
        reconstruct(NOISY, spec, recipe, device=device, cancelled=lambda: counts.append(reads.count))
    # The last steps are the method's own, on all the data.
    assert counts[-1] == counts[-10]

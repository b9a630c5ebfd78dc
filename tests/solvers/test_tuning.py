"""Noise levels, estimated errors and chosen weights, against the truth that the solvers never see."""

import numpy as np
import pytest
from scipy import ndimage

from nullsight_solvers import simulate
from tests.solvers.scenes import blobs, camera, holes, noise, psnr

TASKS = {
    "denoise": ({"kind": "identity"}, 0.1),
    "mask": ({"kind": "mask", "mask": holes((128, 128))}, 0.04),
    "blur": ({"kind": "blur", "sigma": 1.3}, 0.01),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_noise_level_is_found(task, solve):
    spec, sigma = TASKS[task]
    level = solve(simulate(camera(128), spec, noise=sigma)[0], spec, "pseudoinverse").report.noise
    assert level.estimated
    assert level.sigma == pytest.approx(sigma, rel=0.1)


def test_a_saturated_area_does_not_hide_the_noise(solve):
    y = camera(128) + noise((128, 128), 0.05)
    y[:, :50] = 1
    assert solve(y, {"kind": "identity"}).report.noise.sigma == pytest.approx(0.05, rel=0.15)


def test_a_given_noise_level_is_used(solve):
    y = camera() + noise((64, 64), 0.1)
    result = solve(y, {"kind": "identity", "noise": {"sigma": 0}}, "auto")
    assert (result.report.noise.sigma, result.report.noise.estimated) == (0, False)
    np.testing.assert_allclose(result.image, y, atol=1e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("method", ["tv", "wavelet", "cdl", "pnp"])
def test_the_chosen_weight_is_near_the_best(method, task, solve):
    spec, sigma = TASKS[task]
    y = simulate(camera(128), spec, noise=sigma)[0]

    def report(**options):
        return solve(y, spec, method, reference=camera(128), effort="balanced", **options).report

    chosen = report()
    others = [report(weight=chosen.parameters["weight"] * factor).psnr.full for factor in (0.5, 2)]
    assert chosen.psnr.full > max(others) - 0.3


def test_auto_estimates_each_candidates_error(solve):
    spec, sigma = TASKS["mask"]
    y = simulate(camera(128), spec, noise=sigma)[0]
    parameters = solve(y, spec, "auto").report.parameters
    assert sum(candidate["share"] for candidate in parameters["candidates"].values()) == pytest.approx(1)
    for method, candidate in parameters["candidates"].items():
        true = psnr(solve(y, spec, method).image, camera(128))
        assert -10 * np.log10(candidate["estimated_mse"]) == pytest.approx(true, abs=2), method


def test_dip_stops_itself(solve):
    clean = blobs((48, 48))
    result = solve(clean + noise(clean.shape, 0.15), {"kind": "identity"}, "dip", effort="balanced", reference=clean)
    assert result.report.stop_reason == "converged"
    assert result.report.psnr.full > psnr(noise(clean.shape, 0.15), 0) + 7


def test_a_blur_without_noise_is_inverted(solve):
    spec = {"kind": "blur", "sigma": 1.0, "boundary": "full"}
    assert solve(simulate(camera(), spec)[0], spec, "auto", reference=camera()).report.psnr.full > 40


def test_less_noise_never_gives_a_worse_result(solve):
    spec = {"kind": "blur", "sigma": 1.3}
    measurements = (simulate(camera(96), spec, noise=sigma)[0] for sigma in (0.01, 0.001, 0))
    noisy, quiet, silent = (solve(y, spec, "auto", reference=camera(96)).report.psnr.full for y in measurements)
    assert quiet > noisy + 1
    assert silent > quiet - 0.3


def test_the_empty_half_stays_flat(solve):
    clean = np.hstack([ndimage.gaussian_filter(noise((96, 48), 1, seed=9), 1), np.zeros((96, 48))])
    image = solve(clean + noise(clean.shape, 0.1), {"kind": "identity"}, "auto", effort="balanced").image
    assert image[:, 56:].std() < 0.02


def test_the_edges_of_a_thin_stack_do_not_mislead_the_weight(solve):
    scene, frame = np.tanh(8 * blobs((28, 52, 52)) - 5), np.s_[6:-6, 6:-6, 6:-6]
    y, spec = ndimage.gaussian_filter(scene, 1.5)[frame] + noise((16, 40, 40), 0.05), {"kind": "blur", "sigma": 1.5}
    chosen = solve(y, spec, effort="balanced", axes="ZYX")
    larger = solve(y, spec, effort="balanced", axes="ZYX", weight=3 * chosen.report.parameters["weight"])
    assert psnr(chosen.image, scene[frame]) > psnr(larger.image, scene[frame]) - 0.3


@pytest.mark.parametrize("method", ["tv", "cdl"])
def test_a_long_fall_of_the_weight_under_a_noiseless_blur_stays_stable(method, solve):
    line = np.exp(-0.5 * (np.linspace(-1, 1, 10) / 0.3) ** 2)
    spec = {"kind": "blur", "kernel": np.outer(line, line), "boundary": "full", "noise": {"sigma": 0}}
    clean = camera()
    assert psnr(solve(simulate(clean, spec)[0], spec, method, effort="balanced").image, clean) > 35

"""Parallel MRI, against the coil maps that made the data."""

import numpy as np
import pytest

from nullsight_core.problem import build_problem, calibrate
from nullsight_core.schemas import InputError, parse_operator
from nullsight_solvers import simulate
from tests.solvers.scenes import camera, codes, coil_maps, k_space, noise, psnr

SIZE = 64
MAPS = coil_maps(6, SIZE)
INSIDE = np.hypot(*(np.indices((SIZE, SIZE)) - SIZE // 2)) < 28
CLEAN = (0.2 + 0.8 * camera(SIZE)) * INSIDE
FULL = np.stack([k_space(CLEAN * each) for each in MAPS])
NOISY = FULL + noise(FULL.shape, 0.004) + 1j * noise(FULL.shape, 0.004, seed=2)


def lines(central):
    rows = np.arange(SIZE) - SIZE // 2
    return np.broadcast_to((rows % 3 == 0) | ((rows >= -central // 2) & (rows < central // 2)), (SIZE, SIZE))


def estimating(mask):
    return {"kind": "mri", "mask": mask, "coil_maps": "estimate"}


def test_each_coil_sees_the_transform_of_its_own_product():
    found, axes = simulate(CLEAN, {"kind": "mri", "mask": lines(12), "coil_maps": MAPS, "coil_axis": 0})
    assert axes == "CYX"
    np.testing.assert_allclose(found, FULL * lines(12), atol=1e-4)


@pytest.mark.parametrize("central", [12, 24])
def test_estimated_maps_are_the_true_ones_up_to_a_phase(central):
    problem = calibrate(build_problem(NOISY * lines(central), parse_operator(estimating(lines(central)))))
    agreement = np.abs((problem.geometry.coils.maps[0] * MAPS.conj()).sum(0))
    assert agreement[INSIDE].min() > 0.98


@pytest.mark.parametrize("method", ["tv", "wavelet", "auto"])
def test_twelve_central_lines_size_the_calibration_and_beat_zero_filling(method, solve):
    y = NOISY * lines(12)
    result = solve(y, estimating(lines(12)), method)
    zero_filled = np.linalg.norm(np.fft.fftshift(np.fft.ifft2(y, norm="ortho"), (1, 2)), axis=0)
    assert result.report.calibration["coil_calibration"][1] == 13  # the regular lines add one
    assert psnr(np.abs(result.image), CLEAN) > psnr(zero_filled, CLEAN) + 6


def test_given_maps_keep_the_phase_wherever_the_coil_axis_is(solve):
    spec = {"kind": "mri", "mask": lines(12), "coil_maps": np.moveaxis(MAPS, 0, -1), "coil_axis": -1}
    y = np.moveaxis(1j * NOISY * lines(12), 0, -1)
    y[10, 32, 1] = np.nan
    result = solve(y, spec)
    assert psnr(result.image, 1j * CLEAN) > 30
    assert "non_finite_samples" in codes(result)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (estimating(lines(2)), "needs 6 fully sampled lines"),
        ({"kind": "mri", "coil_maps": "estimate"}, "which axis"),
        ({"kind": "mri", "coil_maps": MAPS[1:], "coil_axis": 0}, r"coil_maps: shape \(5, 64, 64\)"),
        ({"kind": "mri", "coil_axis": 3}, "cannot have its coils on axis 3"),
    ],
)
def test_a_fault_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        build_problem(NOISY, parse_operator(spec))

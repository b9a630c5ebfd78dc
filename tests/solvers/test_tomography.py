"""The radon operator and a beamline's corrections, against scikit-image."""

from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import data, transform

from nullsight_core.problem import build_problem, calibrate
from nullsight_core.schemas import InputError, parse_operator
from nullsight_solvers import simulate
from tests.solvers.scenes import camera, codes, noise, psnr

ANGLES = np.linspace(0, 180, 24, endpoint=False)
RADON = {"kind": "radon", "angles": ANGLES}


@cache
def phantom(size=64):
    """Off centre, so that a flip or a turn shows."""
    small = transform.resize(data.shepp_logan_phantom(), (size - 18, size - 22), anti_aliasing=True)
    return np.pad(small, ((7, 11), (14, 8)))


def project(image, angles=ANGLES, shift=0.0):
    return ndimage.shift(transform.radon(image, angles).T, (0, shift), order=3)


def calibrated(sinogram, **fields):
    return calibrate(build_problem(sinogram, parse_operator(RADON | fields)))


@pytest.mark.parametrize("size", [63, 64])
@pytest.mark.parametrize("shift", [0, 2.5])
def test_projections_agree_with_scikit_image(size, shift):
    clean = ndimage.gaussian_filter(phantom(size), 1)
    with torch.device("cpu"):
        found, axes = simulate(clean, RADON | {"center": size // 2 + shift})
    expected = project(clean, shift=shift)
    assert axes == "AX"
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


def test_radians_and_degrees_are_the_same_scan():
    in_radians = RADON | {"angles": np.radians(ANGLES), "angle_unit": "rad"}
    np.testing.assert_allclose(simulate(phantom(), in_radians)[0], simulate(phantom(), RADON)[0], atol=1e-4)


def test_the_trivial_answer_is_as_good_as_filtered_back_projection(solve):
    angles = np.arange(0, 180, 2.0)
    sinogram = project(phantom(), angles)
    image = solve(sinogram, RADON | {"angles": angles}, "pseudoinverse").image
    assert psnr(image, phantom()) > psnr(transform.iradon(sinogram.T, angles), phantom()) - 0.5


@pytest.mark.parametrize("method", ["tv", "wavelet", "cdl", "pnp", "auto"])
def test_priors_beat_filtered_back_projection_from_few_angles(method, solve):
    sinogram = project(phantom()) + noise((24, 64), 0.05)
    image = solve(sinogram, RADON, method).image
    assert psnr(image, phantom()) > psnr(transform.iradon(sinogram.T, ANGLES), phantom()) + 1


@pytest.mark.parametrize("shift", [-4.3, 0, 2.6])
@pytest.mark.parametrize(("count", "span"), [(24, 180), (90, 180), (45, 360), (40, 120)])
def test_the_centre_is_found_to_half_a_pixel(shift, count, span):
    angles = np.linspace(0, span, count, endpoint=False)
    sinogram = project(np.pad(phantom(), 8), angles, shift) + noise((count, 80), 0.1)
    found = calibrated(sinogram, angles=angles, center="estimate").geometry.rays.center
    assert found == pytest.approx(40 + shift, abs=0.5)


def test_raw_counts_become_line_integrals_and_a_dead_column_is_left_out(solve):
    integrals, beam = project(phantom()) / 10, 4000 + noise((64,), 300)
    beam[20] = 0
    darks, flats = 100 + np.array([[-3.0], [3.0]]) + 0 * beam, 100 + beam * np.array([[0.9], [1.1]])
    counts = 100 + beam * np.exp(-integrals)
    problem = calibrated(counts, flats=flats, darks=darks)
    np.testing.assert_allclose(problem.measurement[0, 0], integrals * (beam > 0), atol=1e-5)
    result = solve(counts, RADON | {"flats": flats, "darks": darks})
    assert psnr(10 * result.image, phantom()) > 28
    assert "non_finite_samples" in codes(result)


def test_a_beam_that_drifted_is_taken_off():
    sinogram = project(phantom())
    np.testing.assert_allclose(calibrated(sinogram + 0.7, background="estimate").measurement[0, 0], sinogram, atol=1e-3)


def test_detector_rows_become_slices_with_one_weight(solve):
    volume = np.stack([phantom(), phantom().T, 0.8 * phantom()])
    sinograms = np.stack([project(part) for part in volume], 1) + noise((24, 3, 64), 0.05)
    result = solve(sinograms, RADON)
    assert result.report.axes == "ZYX"
    assert set(result.report.parameters) == {"weight"}
    assert min(psnr(*pair) for pair in zip(result.image, volume, strict=True)) > 28


def test_a_zinger_leaves_no_streak(solve):
    sinogram = project(phantom()) + noise((24, 64), 0.05)
    expected = solve(sinogram, RADON).image
    sinogram[7, 3] += 30
    result = solve(sinogram, RADON)
    assert "outliers" in codes(result)
    assert psnr(result.image, phantom()) > psnr(expected, phantom()) - 0.5


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"angles": ANGLES[1:]}, "23 values, but there are 24"),
        ({"angles": np.radians(ANGLES)}, "set angle_unit to 'rad'"),
        ({"center": 70}, "off the detector"),
        ({"darks": np.ones(64)}, "darks need flats"),
        ({"flats": np.ones(60)}, r"flats: shape \(60,\)"),
        ({"flats": np.ones(64), "darks": np.full(64, 2)}, "no brighter than the darks"),
    ],
)
def test_a_fault_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        calibrated(np.ones((24, 64)), **fields)


def test_a_sharp_sample_that_fills_the_view_is_not_taken_for_noise(solve):
    clean = camera()
    spec = {"kind": "radon", "angles": np.arange(0, 180, 4)}
    assert solve(simulate(clean, spec, noise=0.3)[0], spec, "pseudoinverse").report.noise.sigma < 0.45

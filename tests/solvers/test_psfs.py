"""Point-spread functions as they are measured, and deblurring over a background."""

import numpy as np
import pytest
from scipy import ndimage, signal

from nullsight_core.problem import check_operator
from nullsight_core.schemas import InputError, parse_operator
from nullsight_solvers import simulate
from tests.solvers.scenes import PRIORS, blobs, codes, noise, psnr, spot, stars

SKY = 50
FIELD = stars((72, 72), 14)
NIGHT = SKY + ndimage.gaussian_filter(FIELD, 1.4) + noise(FIELD.shape, 0.5)
TELESCOPE = {"kind": "blur", "sigma": 1.4, "background": "estimate"}


def response(shape, **fields):
    """The image of a point in the middle."""
    spec = {"kind": "blur", "boundary": "periodic", **fields}
    return simulate(signal.unit_impulse(shape, "mid"), spec)[0]


def difference(found, expected):
    """The share of the light that is misplaced."""
    return np.abs(found - expected).sum() / 2


@pytest.mark.parametrize("rule", ["peak", "centroid", [9, 14]])
def test_an_off_centre_bead_shifts_nothing(rule):
    found = response((31, 32), kernel=spot((24, 24), 1.5, (9, 14)), kernel_center=rule)
    assert difference(found, spot((31, 32), 1.5)) < 1e-3


@pytest.mark.parametrize("pedestal", ["estimate", 100])
def test_a_noisy_pedestal_that_outweighs_the_bead_is_dropped(pedestal):
    bead = 30_000 * spot((15, 32, 32), 1.6, (6, 13, 18)) + 100 + noise((15, 32, 32), 2)
    found = response((16, 24, 24), kernel=bead, kernel_background=pedestal, kernel_center="peak")
    assert difference(found, spot((16, 24, 24), 1.6)) < 0.03


@pytest.mark.parametrize("ratio", [4, 2.7, 1])
def test_a_finer_psf_is_collected_into_the_cameras_pixels(ratio):
    found = response((25, 25), kernel=spot((71, 71), 1.5 * ratio), kernel_pixel_size=1, pixel_size=ratio)
    assert difference(found, spot((25, 25), (1.5**2 + (1 - ratio**-2) / 12) ** 0.5)) < 0.01


def test_a_coarser_psf_is_interpolated():
    found = response((41, 41), kernel=spot((21, 21), 2), kernel_pixel_size=0.2, pixel_size=0.1)
    assert difference(found, spot((41, 41), 4)) < 0.03


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kernel_center": [9, 0]}, "no index of a kernel"),
        ({"kernel_background": 5}, "nothing of the kernel stands above 5"),
        ({"kernel_pixel_size": 65, "pixel_size": 0.065}, "same units"),
        ({"pixel_size": 1}, "or neither"),
    ],
)
def test_a_fault_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        check_operator(parse_operator({"kind": "blur", "kernel": spot((9, 9), 1), **fields}))


def test_stars_sharpen_over_their_sky_and_keep_their_flux(solve):
    result = solve(NIGHT, TELESCOPE, "auto", effort="balanced")
    sky = result.report.calibration["background"]
    cores = ndimage.convolve(result.image - SKY, np.ones((3, 3)))[FIELD > 0]
    assert sky == pytest.approx(SKY, abs=0.3)
    assert result.image.min() >= sky - 1e-3
    np.testing.assert_allclose(cores, FIELD[FIELD > 0], rtol=0.1)
    assert "kernel_mismatch" not in codes(result)


def test_a_kernel_that_is_too_wide_is_reported_and_the_flux_is_still_kept(solve):
    result = solve(NIGHT, TELESCOPE | {"sigma": 1.8}, "auto")
    assert "kernel_mismatch" in codes(result)
    assert result.report.parameters["chosen"] == "richardson_lucy"
    assert (result.image - SKY).sum() == pytest.approx(FIELD.sum(), rel=0.05)


@pytest.mark.parametrize("method", PRIORS)
def test_hot_and_dead_pixels_do_not_ring(method, solve):
    clean, spec = blobs((40, 40)), {"kind": "blur", "sigma": 1.4}
    y = ndimage.gaussian_filter(clean, 1.4, mode="wrap") + noise(clean.shape, 0.01)
    y[8, 9], y[30, 21], y[0, 33] = 500, 4, -3
    result = solve(y, spec, method)
    assert psnr(result.image, clean) > 28
    assert next(each for each in result.report.findings if each.code == "outliers").message.startswith("3 samples")


def test_stars_are_not_taken_for_hot_pixels(solve):
    y = ndimage.gaussian_filter(FIELD, 0.7) + noise(FIELD.shape, 0.5)
    assert "outliers" not in codes(solve(y, {"kind": "blur", "sigma": 0.7}))

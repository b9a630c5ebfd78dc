"""Noise that grows with the signal or is correlated, against the noise that was added."""

import numpy as np
import pytest
from scipy import ndimage

from tests.solvers.scenes import blobs, camera, codes, noise, psnr

IDENTITY = {"kind": "identity"}
GAIN = 4.0
LIGHT = 800 * (blobs((128, 128)) - 0.09) ** 2


def counted(light):
    return GAIN * np.random.default_rng(0).poisson(light / GAIN) + noise(light.shape, 1)


def grain(shape, sigma, width):
    values = ndimage.gaussian_filter(noise(shape, 1), width, mode="wrap")
    return sigma * values / values.std()


def test_the_gain_is_found(solve):
    result = solve(counted(LIGHT) + 100, IDENTITY, "pseudoinverse")
    assert result.report.noise.gain == pytest.approx(GAIN, rel=0.2)
    assert "signal_dependent_noise" in codes(result)


@pytest.mark.parametrize("method", ["tv", "wavelet", "cdl", "pnp"])
@pytest.mark.parametrize("sigma", [0, 1.2], ids=["identity", "blur"])
def test_growing_noise_is_better_removed_than_by_one_level_and_keeps_the_flux(method, sigma, solve):
    spec = {"kind": "blur", "sigma": sigma} if sigma else IDENTITY
    blurred = ndimage.gaussian_filter(LIGHT, sigma, mode="wrap")
    y = counted(blurred)
    image = solve(y, spec, method).image
    even = solve(y, spec | {"noise": {"sigma": float((y - blurred).std())}}, method).image
    assert psnr(image, LIGHT) > psnr(even, LIGHT)
    # An ℓ₁ prior lowers the contrast, and takes more from the bright side, where the samples weigh less.
    assert image.mean() == pytest.approx(y.mean(), rel=0.005 if method == "pnp" else 0.02)


def test_a_given_gain_is_used_and_reported(solve):
    y = counted(LIGHT)
    result = solve(y, IDENTITY | {"noise": {"sigma": 1, "gain": GAIN}})
    level = result.report.noise
    assert (level.sigma, level.gain, level.estimated) == (1, GAIN, False)
    assert psnr(result.image, LIGHT) > psnr(solve(y, IDENTITY).image, LIGHT) - 0.2


@pytest.mark.parametrize("method", ["tv", "wavelet", "cdl", "pnp", "auto"])
def test_correlated_noise_is_measured_and_still_removed(method, solve):
    clean, added = camera(128), grain((128, 128), 0.08, 0.7)
    result = solve(clean + added, IDENTITY, method)
    level = result.report.noise
    assert level.sigma == pytest.approx(0.08, rel=0.15)
    assert level.correlation == pytest.approx(np.corrcoef(added[1:].ravel(), added[:-1].ravel())[0, 1], abs=0.1)
    assert psnr(result.image, clean) > psnr(added, 0) + 2.5
    assert "correlated_noise" in codes(result)


@pytest.mark.parametrize("sigma", [0, 0.01, 0.1])
def test_white_noise_and_texture_are_taken_for_neither(sigma, solve):
    level = solve(camera(128) + noise((128, 128), sigma), IDENTITY, "pseudoinverse").report.noise
    assert (level.gain, level.correlation) == (0, 0)

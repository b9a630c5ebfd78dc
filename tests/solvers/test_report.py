"""The report's figures, against their definitions."""

import json

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from nullsight_core.schemas import Recipe
from nullsight_solvers import reconstruct, simulate
from tests.solvers.scenes import blobs, camera, codes, holes, noise, psnr

IDENTITY = {"kind": "identity"}


def test_a_masks_range_is_its_observed_pixels(solve):
    clean, keep = camera(), holes((64, 64), 0.4)
    result = solve(clean + noise(clean.shape, 0.02), {"kind": "mask", "mask": keep}, reference=clean)
    image, report = result.image, result.report
    assert report.psnr.full == pytest.approx(peak_signal_noise_ratio(clean, image.astype(float), data_range=1))
    assert report.psnr.range == pytest.approx(psnr(image[keep], clean[keep]), abs=1e-3)
    assert report.psnr.kernel == pytest.approx(psnr(image[~keep], clean[~keep]), abs=1e-3)
    assert report.snr.full == pytest.approx(psnr(image, clean) - psnr(0, clean), abs=1e-3)
    assert report.ssim == pytest.approx(structural_similarity(clean, image.astype(float), data_range=1))
    assert report.measured_fraction == pytest.approx(keep.mean())
    assert report.heldout_psnr == pytest.approx(report.psnr.kernel, abs=3)
    np.testing.assert_allclose(result.range_part, image * keep, atol=1e-6)


def test_a_blurs_range_is_its_frequencies_above_the_cutoff(solve):
    clean, spec = camera(), {"kind": "blur", "sigma": 1.5, "boundary": "periodic"}
    result = solve(simulate(clean, spec, noise=0.01)[0], spec, reference=clean)
    report = result.report
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(64)] * 2))
    passed = np.exp(-2 * (np.pi * 1.5 * frequency) ** 2) > report.range_cutoff
    error = np.fft.fft2(result.image - clean, norm="ortho")
    assert report.measured_fraction == pytest.approx(passed.mean(), abs=0.005)
    assert report.psnr.range == pytest.approx(psnr(error[passed], 0), abs=0.1)
    assert report.psnr.kernel == pytest.approx(psnr(error[~passed], 0), abs=0.1)
    rings = np.array(report.spectra.frequency)
    np.testing.assert_allclose(report.spectra.transfer, np.exp(-4 * (np.pi * 1.5 * rings) ** 2), atol=0.02)
    assert np.mean(report.spectra.measurement[-5:]) == pytest.approx(0.01**2, rel=0.2)
    (finding,) = report.findings
    assert finding.code == "prior_beyond_frequency"
    assert float(finding.message.split()[1]) == pytest.approx(frequency[passed].max(), abs=0.02)


def test_the_cutoff_follows_the_noise_and_not_the_method(solve):
    spec = {"kind": "blur", "sigma": 1.5}
    quiet, noisy = (simulate(camera(), spec, noise=sigma)[0] for sigma in (0.002, 0.05))
    cutoff = solve(quiet, spec).report.range_cutoff
    assert solve(quiet, spec, "pseudoinverse").report.range_cutoff == cutoff
    assert solve(noisy, spec).report.range_cutoff > 4 * cutoff


def test_differences_are_never_taken_in_integers(solve):
    black, grey = np.zeros((8, 8), np.uint8), np.full((8, 8), 16, np.uint8)
    scores = solve(black, IDENTITY, reference=grey).report.psnr
    assert (scores.full, scores.peak, scores.kernel) == (pytest.approx(24.05, abs=0.005), 255, None)


@pytest.mark.parametrize(("gain", "given", "peak"), [(1, None, 1), (50, None, 50 * np.ptp(camera(16))), (1, 7, 7)])
def test_the_peak(gain, given, peak, device):
    clean = gain * camera(16)
    report = reconstruct(
        clean, IDENTITY, Recipe(method="pseudoinverse", peak=given), reference=clean, device=device
    ).report
    assert report.psnr.peak == pytest.approx(peak)
    assert json.loads(report.model_dump_json())["psnr"]["full"] > 100


def test_the_reference_changes_nothing_but_the_scores(solve):
    y = camera(32) + noise((32, 32), 0.05)
    blind, scored = solve(y, IDENTITY, "auto"), solve(y, IDENTITY, "auto", reference=camera(32))
    assert np.array_equal(blind.image, scored.image)
    assert blind.report.psnr is blind.report.ssim is blind.report.spectra.reference is None
    assert blind.report.heldout_psnr == scored.report.heldout_psnr
    assert blind.report.provenance.inputs.items() < scored.report.provenance.inputs.items()


def test_findings_say_when_a_learned_prior_is_out_of_its_depth(solve):
    clean = blobs((64, 64))
    assert codes(solve(clean + noise(clean.shape, 0.02), IDENTITY)) == set()
    assert codes(solve(clean + noise(clean.shape, 0.3), IDENTITY)) == {"heavy_noise"}
    assert codes(solve(clean, {"kind": "mask", "mask": holes(clean.shape, 0.15)})) == {"few_samples"}

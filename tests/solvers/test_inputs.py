"""Measurements that break other tools."""

import numpy as np
import pytest
from scipy import ndimage, signal

from nullsight_core.problem import Part
from nullsight_core.schemas import Recipe, parse_operator
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_solvers import reconstruct, simulate, train
from tests.solvers.scenes import METHODS, PRIORS, blobs, camera, codes, holes, k_space, noise, psnr

IDENTITY = {"kind": "identity"}
BLUR = {"kind": "blur", "sigma": 1.0}
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize("kernel", [np.ones((4, 4)), np.array([[0, 1, 0], [0, 2, 5], [3, 0, 0.0]])])
def test_an_impulse_returns_to_its_own_pixel(method, kernel, solve):
    y = ndimage.convolve(signal.unit_impulse((31, 32), (13, 18)), kernel / kernel.sum())
    image = solve(y, {"kind": "blur", "kernel": kernel}, method, effort="balanced" if method != "dip" else "fast").image
    assert np.unravel_index(image.argmax(), image.shape) == (13, 18)


@every_method
def test_a_ramp_cut_from_a_larger_scene_has_no_band_at_its_frame(method, solve):
    ramp = np.add.outer(np.linspace(0.2, 0.6, 60), np.linspace(0, 0.4, 60))
    y = ndimage.gaussian_filter(ramp, 1.5)[10:-10, 10:-10]
    image = solve(y + noise(y.shape, 0.001), {"kind": "blur", "sigma": 1.5}, method).image
    assert np.abs(image - ramp[10:-10, 10:-10]).max() < 0.03


@every_method
@pytest.mark.parametrize("spec", [IDENTITY, BLUR, {"kind": "downsample", "factor": 2}], ids=lambda spec: spec["kind"])
@pytest.mark.parametrize("level", [0, 1234.5])
def test_a_constant_stays_constant(method, spec, level, solve):
    np.testing.assert_allclose(solve(np.full((20, 22), level), spec, method).image, level, rtol=1e-6, atol=1e-6)


@every_method
def test_a_square_on_exact_zeros_is_left_alone(method, solve):
    square = np.pad(np.ones((12, 12)), 20)
    assert np.abs(solve(square, IDENTITY, method).image - square).mean() < 0.02


@every_method
def test_units_and_types_do_not_matter(method, solve):
    counts = (255 * (0.8 * camera(40) + 0.1 + noise((40, 40), 0.03))).round()
    expected = solve(counts, BLUR, method).image
    for gain, dtype in (
        (1, np.uint8),
        (257, np.uint16),
        (1e-6, float),
        (1e4, np.float32),
        (1e-25, float),
        (1e25, float),
    ):
        image = solve((counts * gain).astype(dtype), BLUR, method).image / gain
        assert np.abs(image - expected).mean() < 0.2, gain


@every_method
def test_negatives_and_flux_are_kept(method, solve):
    sky = 20 * (blobs((48, 48)) - 0.45) + noise((48, 48), 0.5)
    image = solve(sky, {**BLUR, "boundary": "periodic"}, method).image
    assert (image < 0).mean() > 0.3
    assert image.mean() == pytest.approx(sky.mean(), abs=0.1)


@pytest.mark.parametrize("method", PRIORS)
@pytest.mark.parametrize("spec", [IDENTITY, {"kind": "mask"}, BLUR], ids=lambda spec: spec["kind"])
def test_non_finite_samples_are_not_observed(method, spec, solve):
    y = ndimage.gaussian_filter(blobs((32, 32)), spec.get("sigma", 0), mode="wrap")
    y[5, 7], y[20, 0], y[11, 11] = np.nan, np.inf, -np.inf
    result = solve(y, spec, method)
    assert np.abs(result.image - blobs((32, 32))).max() < 0.3
    assert "non_finite_samples" in codes(result)


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "downsample", "factor": 2},
        {"kind": "mri"},
        {"kind": "radon", "angles": np.arange(0, 180, 6)},
        {"kind": "matrix", "matrix": noise((300, 24 * 24), 1), "signal_shape": (24, 24)},
        {"kind": "chain", "steps": [BLUR, {"kind": "mask", "mask": holes((16, 16), 0.9)}]},
    ],
    ids=lambda spec: spec["kind"],
)
def test_non_finite_samples_are_not_observed_through_any_other_operator(spec, solve):
    y = simulate(blobs((24, 24)), spec, noise=0.002)[0]
    expected = solve(y, spec).image
    y.flat[[30, 77, 101]] = np.nan, np.inf, -np.inf
    result = solve(y, spec)
    assert psnr(result.image, expected) > 30
    assert "non_finite_samples" in codes(result)


@pytest.mark.parametrize("method", ["moi", "pnp"])
def test_a_stored_network_takes_any_size(method, device):
    frames = np.stack([blobs((16, 16), seed) + noise((16, 16), 0.05, seed) for seed in range(8)])
    part = Part("frames", parse_operator(IDENTITY), lambda: (frames, "NYX"), None)
    model = train([part], TrainingRecipe(method=method, options={"steps": 1}), device=device)
    for shape in ((7, 9), (37, 53), (84, 65), (1, 200)):
        recipe = Recipe(method=method, effort="fast", force=True)
        image = reconstruct(0.5 + noise(shape, 0.05), IDENTITY, recipe, model=model, device=device).image
        assert image.shape == shape
        assert np.abs(image - 0.5).max() < 0.3


@every_method
def test_nothing_is_invented_far_from_data_at_the_edge(method, solve):
    y = blobs((48, 100))
    y[:, 70:] = y[4:44, 10:50] = np.nan
    result = solve(y, IDENTITY, method)
    assert np.array_equal(np.isnan(result.image), np.broadcast_to(np.arange(100) > 85, y.shape))
    assert {"unobserved_region", "large_holes"} <= codes(result)


def test_neither_the_values_in_holes_nor_the_masks_type_matter(solve):
    clean, keep = camera(32), holes((32, 32))
    expected = solve(clean * keep, {"kind": "mask", "mask": keep}, "auto").image
    for filling, mask in ((1e9, keep.astype(int)), (np.nan, 255 * keep.astype(np.uint8)), (np.nan, None)):
        image = solve(np.where(keep, clean, filling), {"kind": "mask", "mask": mask}, "auto").image
        assert np.array_equal(image, expected)


@pytest.mark.parametrize("shape", [(31, 33), (30, 34)])
@pytest.mark.parametrize("method", ["pseudoinverse", "tv", "wavelet", "cdl", "pnp", "auto"])
def test_full_k_space_gives_the_exact_image(method, shape, solve):
    clean = blobs(shape, 1) * np.exp(1j * blobs(shape))
    np.testing.assert_allclose(solve(k_space(clean), {"kind": "mri"}, method).image, clean, atol=1e-4)


def test_a_kernel_may_be_larger_than_the_image_and_sum_to_anything(solve):
    kernel = np.pad(np.outer([1, 2, 1], [1, 3, 1]), 24)
    y = blobs((20, 24)) + noise((20, 24), 0.01)
    small = solve(y, {"kind": "blur", "kernel": kernel[24:27, 24:27]}, effort="best", weight=0.002).image
    large = solve(y, {"kind": "blur", "kernel": kernel * 25_000}, effort="best", weight=0.002).image
    assert np.abs(large - small).mean() < 0.01


def test_items_are_reconstructed_apart_and_keep_their_axes(solve):
    frames = np.stack([gain * (blobs((24, 20), gain) + noise((24, 20), 0.05)) for gain in (1, 50)], 1)
    result = solve(frames, IDENTITY, axes="YTX")
    assert result.report.axes == "YTX"
    assert len(result.report.parameters["items"]) == 2
    np.testing.assert_allclose(result.image[:, 1], solve(frames[:, 1], IDENTITY).image, atol=1e-3)


def test_the_background_is_subtracted(solve):
    y = blobs((24, 24)) + noise((24, 24), 0.05)
    image = solve(y + 100, {**IDENTITY, "background": 100}).image
    np.testing.assert_allclose(image, solve(y, IDENTITY).image, atol=1e-3)

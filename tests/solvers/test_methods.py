"""Every method through every operator, and each against an independent reference where there is one."""

import numpy as np
import pytest
import pywt
import torch
from scipy import ndimage, signal
from skimage.restoration import denoise_tv_chambolle, inpaint_biharmonic

from nullsight_core.schemas import InputError
from nullsight_solvers import atoms, groups, simulate
from nullsight_solvers.operators import as_tensor
from tests.solvers.scenes import METHODS, PRIORS, astronaut, blobs, camera, holes, k_space, noise, psnr

BLUR = {"kind": "blur", "sigma": 1.2}


def operators(shape):
    lines = holes(shape, 0.4) | ndimage.binary_dilation(signal.unit_impulse(shape, "mid"), iterations=4)
    rows = np.random.default_rng(3).normal(size=(np.prod(shape) // 2, np.prod(shape)))
    blur = {"kind": "blur", "sigma": 0.9}
    return {
        "identity": ({"kind": "identity"}, 0.1),
        "mask": ({"kind": "mask", "mask": holes(shape)}, 0.01),
        "blur": (blur, 0.03),
        "blur-zero": ({**blur, "boundary": "zero"}, 0.03),
        "blur-full": ({**blur, "boundary": "full"}, 0.03),
        "downsample": ({"kind": "downsample", "factor": 2}, 0.01),
        "chain": (
            {
                "kind": "chain",
                "steps": [{**blur, "boundary": "periodic"}, {"kind": "mask", "mask": holes(shape)}],
            },
            0.03,
        ),
        "mri": ({"kind": "mri", "mask": lines}, 0.02),
        "matrix": ({"kind": "matrix", "matrix": rows, "signal_shape": shape}, 0.1),
    }


SIGNALS = {
    "1d": (np.repeat(blobs((1000,))[::25], 15), "X"),
    "grey": (blobs((30, 34)), "YX"),
    "colour": (
        np.stack([blobs((30, 32)) * gain + 0.1 * blobs((30, 32), gain > 0.6) for gain in (1, 0.7, 0.4)], -1),
        "YXC",
    ),
    "3d": (blobs((10, 12, 14)), "ZYX"),
}


@pytest.mark.parametrize("kind", operators((4,)))
@pytest.mark.parametrize("name", SIGNALS)
def test_every_method_beats_the_trivial_answer_through_every_operator(name, kind, solve):
    clean, axes = SIGNALS[name]
    spec, sigma = operators(clean.shape[: len(axes.rstrip("C"))])[kind]
    if (name, kind) == ("3d", "blur"):
        clean = np.pad(clean, 4, "wrap")
    y, axes = simulate(clean, spec, noise=sigma, axes=axes)
    methods = list(METHODS)
    if kind == "matrix":
        methods.remove("dictionary")
        with pytest.raises(InputError, match="through a matrix"):
            solve(y, spec, "dictionary", axes=axes)
    scores = {method: solve(y, spec, method, reference=clean, axes=axes).report.psnr.full for method in methods}
    trivial = scores.pop("pseudoinverse")
    assert scores["auto"] > trivial + 1, scores
    assert min(scores.values()) > trivial - 1.5, (trivial, scores)


@pytest.mark.parametrize("shape", [(7, 9), (37, 53), (84, 65), (1, 200), (1, 1), (2,)])
@pytest.mark.parametrize("method", METHODS)
def test_any_size_comes_back_in_its_shape(method, shape, solve):
    y = 0.5 + noise(shape, 0.05)
    image = solve(y, {"kind": "identity"}, method).image
    assert image.shape == shape
    assert image.dtype == np.float32
    assert np.abs(image - 0.5).max() < 0.3


def test_tv_minimises_the_same_objective_as_scikit_image(solve):
    y = camera() + noise((64, 64), 0.1)
    expected = denoise_tv_chambolle(y, weight=0.08, eps=1e-9, max_num_iter=5000)
    np.testing.assert_allclose(solve(y, {"kind": "identity"}, effort="best", weight=0.08).image, expected, atol=3e-3)


def test_the_papers_wavelet_is_soft_thresholding_of_db3(solve):
    y = camera() + noise((64, 64), 0.1)
    coarse, *details = pywt.wavedec2(y, "db3", "periodization", level=3)
    shrunk = [tuple(pywt.threshold(band, 0.15) for band in level) for level in details]
    expected = pywt.waverec2([coarse, *shrunk], "db3", "periodization")
    found = solve(y, {"kind": "identity"}, "wavelet", effort="best", preset="paper", weight=0.15).image
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_the_papers_tv_is_anisotropic(solve):
    y = camera(32) + noise((32, 32), 0.1)

    def objective(x):
        return np.sum((x - y) ** 2) / 2 + 0.05 * sum(np.abs(np.diff(x, axis=axis)).sum() for axis in (0, 1))

    paper, default = (
        solve(y, {"kind": "identity"}, effort="best", weight=0.05, preset=preset).image
        for preset in ("paper", "default")
    )
    assert objective(paper) < objective(default) - 0.05
    assert all(objective(paper) < objective(paper + noise(y.shape, 1e-3, seed)) for seed in range(5))


@pytest.mark.parametrize(
    ("method", "clean", "options"),
    [
        ("cdl", camera(48), {"atoms": 12, "atom_size": 5}),  # any smaller, and random atoms only overfit
        ("pnp", blobs((24, 28)), {}),
        ("dip", blobs((24, 28)), {"steps": 120}),
    ],
)
def test_the_papers_learned_priors_fill_holes(method, clean, options, solve):
    keep = holes(clean.shape, 0.7)
    result = solve(clean * keep, {"kind": "mask", "mask": keep}, method, reference=clean, preset="paper", **options)
    assert result.report.psnr.kernel > psnr(clean.mean(), clean) + 5


def test_the_pseudoinverse_is_numpys(solve):
    rows, y = noise((20, 50), 3), noise((20,), 1, seed=4)
    found = solve(y, {"kind": "matrix", "matrix": rows}, "pseudoinverse").image
    np.testing.assert_allclose(found, np.linalg.pinv(rows) @ y, atol=1e-5)
    keep = holes((64, 64))
    found = solve(camera(), {"kind": "mask", "mask": keep}, "pseudoinverse").image
    np.testing.assert_allclose(found, camera() * keep, atol=1e-6)


def test_learned_priors_beat_hand_crafted_ones_on_a_photograph(solve):
    clean, keep = astronaut(64), holes((64, 64))
    y, spec = clean * keep[..., None], {"kind": "mask", "mask": keep}
    scores = {method: psnr(solve(y, spec, method, effort="balanced").image, clean) for method in ("tv", "cdl", "pnp")}
    assert scores["cdl"] > scores["tv"] + 0.5
    assert scores["pnp"] > psnr(inpaint_biharmonic(y, ~keep, channel_axis=-1), clean) + 0.5


def test_colour_channels_help_each_other(solve):
    clean = astronaut()
    y, spec = clean + noise(clean.shape, 0.1), {"kind": "identity"}
    for method in ("tv", "wavelet", "cdl", "pnp"):
        apart = solve(y, spec, method, axes="YXN").image
        assert psnr(solve(y, spec, method).image, clean) > psnr(apart, clean) + 0.3, method


def test_a_smooth_phase_is_recovered_with_the_magnitude(solve):
    clean = blobs((48, 48)) * np.exp(1j * np.add.outer(np.linspace(0, 2, 48), np.linspace(0, 1, 48)))
    lines = holes((48,), 0.3) | (np.abs(np.arange(48) - 24) < 4)
    y, spec = k_space(clean) * lines, {"kind": "mri", "mask": lines}
    result = solve(y, spec, "auto", effort="balanced")
    assert result.image.dtype == np.complex64
    assert psnr(result.image, clean) > psnr(solve(y, spec, "pseudoinverse").image, clean) + 6


def test_stripes_are_carried_across_a_wide_hole(solve):
    clean = 0.5 + 0.3 * np.sin(np.add.outer(np.arange(72) / 2.3, np.arange(72) / 7))
    keep = np.ones(clean.shape, bool)
    keep[24:48, 24:48] = False
    result = solve(clean * keep, {"kind": "mask", "mask": keep}, "auto", reference=clean)
    assert result.report.psnr.kernel > 25


def test_cdl_returns_unit_atoms_that_moved_from_their_start(solve):
    spec = {"kind": "identity"}
    first, second = (
        solve(x + noise(x.shape, 0.02), spec, "cdl", atoms=9, atom_size=5).atoms for x in (camera(), camera().T)
    )
    assert first.shape == (9, 1, 5, 5)
    np.testing.assert_allclose(np.linalg.norm(first.reshape(9, -1), axis=1), 1, atol=1e-5)
    assert np.abs(first - second).max() > 0.02


@pytest.mark.parametrize(("shape", "size"), [((11,), (4,)), ((7, 9), (3, 2)), ((4, 5, 6), (2, 3, 2))])
def test_the_dictionary_is_a_sum_of_convolutions_with_the_right_adjoints(shape, size, device):
    filters, codes, image = (
        noise((3, *size), 1),
        noise((2, *np.add(shape, size) - 1, 3), 1),
        noise((2, *shape), 1),
    )
    expected = np.array([sum(signal.convolve(z[..., k], filters[k], "valid") for k in range(3)) for z in codes])
    d, z, x = (as_tensor(values, device) for values in (filters, codes, image))
    np.testing.assert_allclose(atoms.synthesise(d, z).cpu(), expected, atol=1e-2 if device.type == "cuda" else 1e-4)
    for product in ((atoms.analyse(d, x) * z).sum(), (atoms.correlate(z, x) * d).sum()):
        assert float(product) == pytest.approx((expected * image).sum(), rel=1e-2)


def test_groups_hold_the_nearest_patches_and_cover_the_image(device):
    image = as_tensor(noise((2, 13, 15), 1), device)
    rows, found = groups.unfold(image, (4, 3)), groups.match(image, (4, 3), 3, (1, 2), 50, 5)
    distances = torch.cdist(rows, rows)
    distances[:, torch.arange(len(rows), device=device) % 15 > 12] = torch.inf  # these run off the edge
    nearest = distances.topk(5, largest=False).indices.sort().values
    is_its_group = (found.sort().values[:, None] == nearest[found]).all(2)
    assert is_its_group.any(1).all()
    used = rows.new_zeros(rows.shape).index_fill_(0, found[is_its_group], 1)
    assert groups.fold(used, (4, 3), (13, 15)).min() >= 1


@pytest.mark.parametrize("method", PRIORS)
def test_a_seed_gives_one_result(method, solve):
    y = camera(32) + noise((32, 32), 0.05)
    first, again, other = (solve(y, BLUR, method, seed=seed).image for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("shape", "patch"), [((2, 9), (4,)), ((3, 7, 8), (3, 2)), ((1, 5, 6, 7), (2, 3, 3))])
def test_a_row_holds_its_patch_and_folding_is_the_adjoint(shape, patch, device):
    x = torch.tensor(noise(shape, 1), device=device)
    rows = groups.unfold(x, patch)
    assert torch.equal(rows[1].sort().values, x[:, *map(slice, patch[:-1]), 1 : 1 + patch[-1]].flatten().sort().values)
    other = torch.tensor(noise(tuple(rows.shape), 2), device=device)
    assert float((groups.fold(other, patch, shape[1:]) * x).sum()) == pytest.approx(float((other * rows).sum()), 1e-4)

"""A picture solved in tiles, against the same picture solved whole."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from nullsight_core.problem import build_problem
from nullsight_core.schemas import InputError, Recipe, parse_operator
from nullsight_solvers import memory, reconstruct, simulate
from nullsight_solvers.planning import plan_tiles
from tests.solvers.scenes import blobs, coil_maps, holes, k_space, noise, psnr, stars

CLEAN = blobs((150, 132))
BLUR = {"kind": "blur", "sigma": 1.2}
SKEWED = {"kind": "blur", "kernel": [[0, 1, 0, 0], [1, 3, 2, 0], [0, 0, 2, 1]]}
SPECS = {
    "identity": {"kind": "identity"},
    "mask": {"kind": "mask", "mask": holes(CLEAN.shape)},
    "downsample": {"kind": "downsample", "factor": 2},
    **{boundary: SKEWED | {"boundary": boundary} for boundary in ("unknown", "periodic", "zero", "full")},
}


@pytest.fixture
def both(device):
    """The whole result, and the tiled one that a share of its memory allows."""

    def run(y, spec, share=0.55, reference=None, **recipe):
        recipe = Recipe(**{"method": "tv", "effort": "fast", **recipe})
        need = memory.estimate(build_problem(y, parse_operator(spec), recipe).geometry, recipe, np.iscomplexobj(y))
        whole, tiled = (
            reconstruct(y, spec, recipe, reference=reference, device=device, memory=limit)
            for limit in (need, int(share * need))
        )
        assert whole.report.tiles == 1 < tiled.report.tiles
        return whole, tiled

    return run


@pytest.mark.parametrize("name", SPECS)
def test_at_one_weight_tiles_leave_no_seam(name, both):
    y = simulate(CLEAN, SPECS[name], noise=0.03)[0]
    whole, tiled = both(y, SPECS[name], 0.75, effort="balanced", options={"weight": 0.02})
    difference = np.abs(tiled.image - whole.image)[4:-4, 4:-4]
    assert max(difference.mean(0).max(), difference.mean(1).max()) < 0.005
    assert tiled.report.measured_fraction == pytest.approx(whole.report.measured_fraction, abs=0.03)


@pytest.mark.parametrize("method", ["tv", "cdl", "auto"])
def test_tuning_on_one_piece_is_as_good_as_on_the_whole(method, both):
    whole, tiled = both(simulate(CLEAN, BLUR, noise=0.03)[0], BLUR, reference=CLEAN, method=method)
    assert tiled.report.psnr.full > whole.report.psnr.full - 0.2


def test_a_stack_with_channels_and_items_is_tiled(both):
    clean = np.stack([blobs((8, 64, 64), seed) for seed in range(4)]).reshape(2, 2, 8, 64, 64)
    y = clean + noise(clean.shape, 0.1)
    whole, tiled = both(y, {"kind": "identity"}, axes="TCZYX", effort="balanced", options={"weight": 0.1})
    assert np.abs(tiled.image - whole.image).max() < 0.02


def test_a_hot_pixel_in_two_tiles_margins_is_counted_once(both):
    y = ndimage.gaussian_filter(CLEAN, 1.2) + noise(CLEAN.shape, 0.01)
    y[75, 66] = 50
    tiled = both(y, BLUR)[1]
    assert next(each for each in tiled.report.findings if each.code == "outliers").message.startswith("1 sample")


def test_a_tile_without_samples_spoils_no_other(both):
    clean = blobs((40, 400))
    y = np.where(np.arange(400) < 180, clean + noise(clean.shape, 0.03), np.nan)
    whole, tiled = both(y, {"kind": "identity"}, 0.35)
    assert np.array_equal(np.isnan(tiled.image), np.isnan(whole.image))
    assert psnr(tiled.image[:, :180], clean[:, :180]) > psnr(whole.image[:, :180], clean[:, :180]) - 0.2


@pytest.mark.parametrize("coils", [0, 3])
@pytest.mark.parametrize("readout", [0, 1])
def test_mri_is_cut_into_strips_across_its_readout(readout, coils, both):
    side = CLEAN.shape[1 - readout]
    lines = holes((side,), 0.4) | (abs(np.arange(side) - side // 2) < 8)
    spec = {"kind": "mri", "mask": np.broadcast_to(np.expand_dims(lines, readout), CLEAN.shape)}
    if coils:
        spec["coil_maps"] = coil_maps(coils, len(CLEAN))[..., : CLEAN.shape[1]]
    y, axes = simulate(CLEAN, spec, noise=0.02)
    whole, tiled = both(y, spec, 0.8, reference=CLEAN, axes=axes)
    assert tiled.report.psnr.full > whole.report.psnr.full - 0.2
    assert psnr(np.abs(tiled.backprojection), np.abs(whole.backprojection)) > 35


@pytest.mark.parametrize(
    ("spec", "hole", "is_tiled"),
    [(BLUR, 0, True), (BLUR | {"boundary": "periodic"}, 0, False), ({"kind": "mask"}, 30, False)],
    ids=["blur", "periodic", "wide hole"],
)
def test_a_processor_tiles_a_large_picture_unless_the_whole_knows_more(spec, hole, is_tiled):
    y = np.ones((1024, 1024), np.float32)
    y[500 : 500 + hole, 500 : 500 + hole] = np.nan
    problem, recipe = build_problem(y, parse_operator(spec)), Recipe(method="tv")
    assert (plan_tiles(problem, recipe, torch.device("cpu"), None) is not None) == is_tiled
    assert plan_tiles(problem, recipe, torch.device("cpu"), 2**40) is None


@pytest.mark.parametrize(
    ("y", "spec"),
    [(k_space(CLEAN), {"kind": "mri", "mask": holes(CLEAN.shape)}), (CLEAN, BLUR)],
    ids=["global", "tiny"],
)
def test_what_cannot_fit_is_refused_before_the_work(y, spec, device):
    with pytest.raises(InputError, match=r"needs about \d+ MB for it, and may use 0 MB"):
        reconstruct(y, spec, device=device, memory=100_000)


def test_a_blurred_stack_ends_alike_in_tiles_and_whole(both):
    clean = blobs((12, 96, 48))
    y = ndimage.gaussian_filter(clean, 1.2) + noise(clean.shape, 0.02)
    whole, tiled = both(y, BLUR, 0.8, reference=clean, axes="ZYX", effort="balanced", options={"weight": 0.003})
    assert tiled.report.psnr.full == pytest.approx(whole.report.psnr.full, abs=0.1)


def test_tiles_follow_what_auto_chose_over_a_floor_and_in_holes(both):
    field = stars(CLEAN.shape, 60)
    night = 50 + ndimage.gaussian_filter(field, 1.2) + noise(field.shape, 0.5)
    gaps = np.where(ndimage.binary_dilation(field, iterations=2), np.nan, CLEAN + noise(CLEAN.shape, 0.01))
    for y, spec, clean in ((night, BLUR | {"background": "estimate"}, 50 + field), (gaps, {"kind": "mask"}, CLEAN)):
        whole, tiled = both(y, spec, reference=clean, method="auto")
        assert tiled.report.psnr.full > whole.report.psnr.full - 1

from io import BytesIO

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from nullsight import Blur, Mask
from nullsight_api.views.cache import Cache
from nullsight_api.views.mapping import mapped_arrays
from nullsight_api.views.planes import Layer, limits, tile
from nullsight_api.views.residual import residual
from nullsight_core.problem import build_problem, calibrate
from nullsight_core.schemas import Recipe, parse_operator

RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.random((4, 3))
MASK = RANDOM.random((32, 32)) < 0.5
SPECS = {
    "identity": {"kind": "identity"},
    "mask": {"kind": "mask", "mask": MASK},
    **{edge: {"kind": "blur", "kernel": KERNEL, "boundary": edge} for edge in ("unknown", "periodic", "zero", "full")},
    "blocks": {"kind": "downsample", "factor": 2},
    "downsample": {"kind": "downsample", "factor": 2, "sigma": 1},
    "matrix": {"kind": "matrix", "matrix": RANDOM.normal(size=(50, 1024)), "signal_shape": [32, 32]},
    "mri": {"kind": "mri", "mask": np.ones((32, 32))},
    "coils": {"kind": "mri", "coil_maps": RANDOM.random((3, 32, 32)) + 0.5j, "coil_axis": 0},
    "radon": {"kind": "radon", "angles": np.arange(0, 180, 9), "center": 15.25},
    "chain": {
        "kind": "chain",
        "steps": [{"kind": "mask", "mask": MASK}, {"kind": "blur", "sigma": 1, "boundary": "zero"}],
    },
}


@pytest.mark.parametrize("name", SPECS)
def test_the_truth_leaves_no_residual_in_what_the_solvers_simulate(name):
    from nullsight_solvers import simulate

    spec, clean = parse_operator(SPECS[name]), data.camera()[::16, ::16].astype(np.float32) / 255
    measurement, axes = simulate(clean, spec)
    problem = calibrate(build_problem(measurement, spec, Recipe(axes=axes), clean))
    truth = problem.geometry.signal.unpack(problem.reference)
    left = residual(problem, truth)
    assert left.shape == measurement.shape
    assert np.isfinite(left).mean() > 0.4
    assert np.nanmax(np.abs(left)) < 5e-3 * np.nanmax(np.abs(measurement))
    assert np.nanmax(np.abs(residual(problem, truth / 2))) > 0.3 * np.nanmax(np.abs(measurement))


def test_a_tile_is_the_mean_of_the_finite_values_of_each_block():
    picture = RANDOM.random((1030, 2051), np.float32)
    picture[0, 0] = picture[2:4, 2:4] = np.nan
    plane = Layer("YX", picture).plane("")
    first = tile(plane, 1, 0, 0, "magnitude")[0]
    assert first.shape == (512, 512)
    assert first[0, 0] == pytest.approx(np.nanmean(picture[:2, :2]))
    assert np.isnan(first[1, 1])
    corner = tile(plane, 2, 0, 1, "magnitude")[0]
    assert corner.shape == (258, 1)
    assert corner[-1, 0] == pytest.approx(picture[1028:, 2048:].mean())


@pytest.mark.parametrize(
    ("axes", "shape", "at", "expected"),
    [
        ("YXC", (4, 5, 3), "", lambda array: array.transpose(2, 0, 1)),
        ("YXC", (4, 5, 3), "C2", lambda array: array[None, ..., 2]),
        ("TZCYX", (2, 3, 2, 4, 5), "T1,Z2,C1", lambda array: array[None, 1, 2, 1]),
        ("XY", (4, 5), "", lambda array: array.T[None]),
        ("AZX", (4, 2, 5), "Z1", lambda array: array[None, :, 1]),
        ("NX", (4, 5), "N3", lambda array: array[None, None, 3]),
        ("YX", (7, 1), "", lambda array: array.T[None]),
    ],
)
def test_a_plane_is_channels_rows_and_columns(axes, shape, at, expected):
    array = RANDOM.random(shape)
    np.testing.assert_array_equal(Layer(axes, array).plane(at).array, expected(array))


def test_limits_ignore_a_hot_pixel_but_find_a_lone_source():
    noisy, dark = RANDOM.random((100, 100)), np.zeros((600, 600))
    noisy[5, 5], dark[1, 1] = 1e6, 7
    assert limits(Layer("YX", noisy).plane(""), "magnitude")[1] < 1
    assert limits(Layer("YX", dark).plane(""), "magnitude") == (0, 7)


def test_a_large_file_is_mapped_and_any_other_is_left_to_the_store(tmp_path):
    arrays = {"image": RANDOM.random((1500, 1500)), "atoms": RANDOM.random((2, 3, 4)).astype(np.complex64).T}
    np.savez(tmp_path / "large.npz", **arrays)
    np.savez(tmp_path / "small.npz", atoms=arrays["atoms"])
    with (tmp_path / "large.npz").open("rb") as large, (tmp_path / "small.npz").open("rb") as small:
        assert mapped_arrays(BytesIO(large.read())) is None
        assert mapped_arrays(small) is None
        mapped = mapped_arrays(large)
    np.testing.assert_equal(mapped, arrays)
    assert not mapped["image"].flags.writeable


def test_the_cache_drops_the_least_used_and_keeps_no_error():
    cache, made = Cache(capacity=2, idle=60, size_of=len), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key) or key)
    assert made == list("abcb")
    with pytest.raises(ZeroDivisionError):
        cache.get("d", lambda: 1 / 0)
    assert cache.get("d", lambda: "too large") == cache.get("d", lambda: "not made") == "too large"


def test_the_layers_of_a_job_are_its_arrays(service, client, photo):
    result = client.reconstruct(
        photo.blurred, Blur(kernel=photo.psf), reference=photo.clean, method="tv", effort="fast"
    )
    path = f"/v1/jobs/{result.job_id}"
    left = photo.blurred - ndimage.convolve(result.image, photo.psf)
    expected = {
        "measurement": photo.blurred,
        "result": result.image,
        "range": result.range_part,
        "kernel": result.kernel_part,
        "residual": np.pad(left[1:-1, 1:-1], 1, constant_values=np.nan),
        "reference": photo.clean,
        "error": result.image - photo.clean,
    }
    assert service.http.get(f"{path}/layers").json()["layers"] == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(
            np.load(BytesIO(service.http.get(f"{path}/tile?layer={name}").content))[0], array, atol=1e-5
        )
    client.job(result.job_id).delete()
    assert service.http.get(f"{path}/tile").status_code == 404


def test_a_wrong_view_is_refused_with_its_cause(service, client, photo, endless):
    assert service.http.get(f"/v1/jobs/{endless.id}/plane").status_code == 409
    endless.cancel()
    result = client.reconstruct(np.stack([photo.clean] * 2), Mask(), axes="NYX", method="pseudoinverse")
    for query, status, cause in [
        ("plane?at=N2", 422, "N runs from 0 to 1"),
        ("plane?at=Y0", 422, "Y is not an axis to step along"),
        ("tile?row=1", 404, "the last row and column are 0 and 0"),
        ("plane?layer=error", 404, "no reference"),
    ]:
        reply = service.http.get(f"/v1/jobs/{result.job_id}/{query}")
        assert reply.status_code == status
        assert cause in reply.json()["detail"]

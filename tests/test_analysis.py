"""The structured ranks, against the rank of dense matrices built with SciPy and NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from nullsight_core.problem import analyze
from nullsight_core.schemas import InputError, parse_operator

SHAPE = (12, 8)
BASIS = np.eye(np.prod(SHAPE)).reshape(-1, *SHAPE)
BOX = np.full((2, 2), 0.25)


def analysis_of(*specs, shape=None, dimension=None):
    return analyze([parse_operator(spec) for spec in specs], shape, dimension)


def dense(spec):
    """A row for each measurement."""
    match spec["kind"]:
        case "matrix":
            return spec["matrix"]
        case "mask":
            return BASIS[:, spec["mask"]].T
        case "mri":
            return np.fft.fftshift(np.fft.fft2(BASIS, norm="ortho"), (1, 2))[:, spec["mask"]].T
        case "blur":
            return ndimage.convolve(BASIS, spec["kernel"][None], mode="wrap").reshape(len(BASIS), -1).T
    factor = spec["factor"]
    blocks = BASIS.reshape(len(BASIS), SHAPE[0] // factor, factor, SHAPE[1] // factor, factor)
    return blocks.mean((2, 4)).reshape(len(BASIS), -1).T


def masks(kind, count, share=0.3, shape=SHAPE):
    return [{"kind": kind, "mask": mask} for mask in np.random.default_rng(0).random((count, *shape)) < share]


def matrices(count, rows=30):
    blocks = np.random.default_rng(0).normal(size=(count, rows, len(BASIS)))
    return [{"kind": "matrix", "matrix": block, "signal_shape": SHAPE} for block in blocks]


def blur(kernel):
    return {"kind": "blur", "kernel": kernel / kernel.sum(), "boundary": "periodic"}


STACKS = {
    "one mask": masks("mask", 1),
    "three masks": masks("mask", 3),
    "many masks": masks("mask", 30),
    "k-space": masks("mri", 2),
    "a box": [blur(BOX)],
    "two boxes": [blur(np.ones((1, 4))), blur(np.ones((3, 1)))],
    "two matrices": matrices(2),
    "four matrices": matrices(4),
    "a matrix and its double": [*matrices(1), {**matrices(1)[0], "matrix": 2 * matrices(1)[0]["matrix"]}],
    "two binnings": [{"kind": "downsample", "factor": 2}, {"kind": "downsample", "factor": 4}],
    "k-space and a box": [*masks("mri", 1), blur(BOX)],
}


@pytest.mark.parametrize("specs", STACKS.values(), ids=STACKS)
def test_the_rank_is_that_of_the_stacked_matrices(specs):
    analysis = analysis_of(*specs, shape=SHAPE)
    assert analysis.rank_is_exact
    assert analysis.rank == np.linalg.matrix_rank(np.vstack([dense(spec) for spec in specs]), tol=1e-4)
    assert analysis.unseen.count <= analysis.n - analysis.rank  # aliased frequencies are seen, but only in sums


def test_a_rank_that_is_not_exact_is_an_upper_bound():
    specs = [*masks("mask", 1), *matrices(1)]
    analysis = analysis_of(*specs)
    assert not analysis.rank_is_exact
    assert "at most" in analysis.verdict
    assert analysis.rank >= np.linalg.matrix_rank(np.vstack([dense(spec) for spec in specs]))


def test_unseen_pixels_and_frequencies_are_named():
    mask = np.ones(SHAPE, bool)
    mask[7, 5] = False
    pixels, frequencies = (analysis_of({"kind": kind, "mask": mask}).unseen for kind in ("mask", "mri"))
    assert (pixels.space, pixels.examples) == ("pixels", [[7, 5]])
    assert frequencies.space == "frequencies"
    np.testing.assert_allclose(frequencies.examples, [[1 / 12, 1 / 8]])


@pytest.mark.parametrize(
    ("spec", "symmetry"),
    [
        (masks("mask", 1, 0.5, (512, 512))[0], "shifts"),
        (masks("mri", 1, 0.25, (512, 512))[0], "rotations"),
        ({"kind": "blur", "sigma": 3}, "scale"),
        ({"kind": "downsample", "factor": 2}, "scale"),
        ({"kind": "radon", "angles": np.arange(0, 180, 6)}, "rotations"),
    ],
    ids=lambda value: value if isinstance(value, str) else value["kind"],
)
def test_one_operator_needs_the_symmetry_that_moves_its_kernel(spec, symmetry):
    analysis = analysis_of(spec, shape=(512, 512))
    assert (analysis.learnable, analysis.symmetry) == (True, symmetry)
    assert [finding.code for finding in analysis.findings] == ["symmetry_assumed"]


def test_the_verdict_says_how_many_matrices_would_do():
    analysis = analysis_of(*matrices(2))
    assert not analysis.learnable
    assert analysis.necessary_m == 48
    assert "at least 4 operators" in analysis.verdict


def test_a_dimension_gives_the_sufficient_count():
    enough, short = (analysis_of(*matrices(4), dimension=k) for k in (5, 6))
    assert (enough.sufficient_m, enough.findings) == (5 + 96 / 4, [])
    assert short.learnable
    assert [finding.code for finding in short.findings] == ["below_sufficient"]
    with pytest.raises(InputError, match="dimension"):
        analysis_of(*matrices(4), dimension=97)


def test_the_sparsity_bound_is_the_last_that_the_measurements_pay_for():
    s = analysis_of(*matrices(1)).max_sparsity
    assert 2 * s * np.log(96 / s) <= 30 < 2 * (s + 1) * np.log(96 / (s + 1))
    blurred = analysis_of({"kind": "blur", "sigma": 3})
    assert blurred.max_sparsity < blurred.rank < blurred.m


def test_the_same_operator_twice_counts_once():
    assert analysis_of(*matrices(1), *matrices(1)).operators == 1

"""What is refused before anything is queued, and how axes are settled."""

import numpy as np
import pytest

from nullsight_core.problem import build_problem, check_operator, digest
from nullsight_core.schemas import InputError, Recipe, parse_operator, validating

IMAGE = np.random.default_rng(0).random((10, 11))
KEEP = IMAGE > 0.5
IDENTITY = {"kind": "identity"}
CORNER = np.fft.fft2(IMAGE + 5)


def problem(measurement, spec, axes=None, reference=None):
    return build_problem(measurement, parse_operator(spec), Recipe(axes=axes), reference)


@pytest.mark.parametrize(
    ("measurement", "spec", "message"),
    [
        (IMAGE, {"kind": "blur", "kernel": np.zeros((3, 3))}, r"operator\.kernel: sums to 0"),
        (IMAGE, {"kind": "blur", "kernel": [[1, np.nan]]}, r"operator\.kernel: holds NaN"),
        (IMAGE, {"kind": "blur", "kernel": [[1, 2], [3]]}, "differ in length"),
        (IMAGE, {"kind": "blur", "kernel": np.ones((3, 3, 3))}, "more than the signal's 2"),
        (IMAGE, {"kind": "blur", "kernel": np.ones((12, 3)), "boundary": "full"}, "does not fit"),
        (IMAGE, {"kind": "blur", "kernel": "psf.tif"}, "not the name"),
        (IMAGE, {"kind": "blur"}, "kernel or sigma"),
        (IMAGE, {"kind": "blur", "sigma": 1, "sigam": 1}, "sigam: unknown field"),
        (IMAGE, {"kind": "blur", "sigma": [1, 2, 3]}, "3 values for 2"),
        (IMAGE, {"kind": "downsample", "factor": 10**6}, "past the limit"),
        (IMAGE, {"kind": "mask", "mask": KEEP.T}, r"shape \(11, 10\) does not match \(10, 11\)"),
        (IMAGE, {"kind": "mask", "mask": KEEP * 0}, "no sample is observed"),
        (IMAGE, {"kind": "mask", "mask": np.where(KEEP, 255, 128 * (IMAGE > 0.2))}, "holds 0, 128, 255"),
        (IMAGE * ~KEEP, {"kind": "mask", "mask": KEEP}, "inverted"),
        (IMAGE * np.nan, IDENTITY, "no sample is observed"),
        (IMAGE * 1e300, IDENTITY, "too large"),
        (np.zeros((0, 4)), IDENTITY, "with samples in it"),
        (np.array([["a"]]), IDENTITY, "expected numbers"),
        (np.zeros((3, 10, 11)), IDENTITY, "ambiguous.*ZYX, CYX"),
        (IMAGE, {"kind": "mri"}, "must be complex"),
        (CORNER, {"kind": "mri"}, "peak in the corner"),
        (IMAGE[0], {"kind": "matrix", "matrix": IMAGE}, "has 10 rows"),
        (IMAGE[:, 0], {"kind": "matrix", "matrix": IMAGE, "signal_shape": [3, 4]}, "11 columns"),
        (CORNER, {"kind": "chain", "steps": [{"kind": "mri"}, {"kind": "blur", "sigma": 1}]}, "only a mask"),
        (IMAGE, {"kind": "chain", "steps": [{**IDENTITY, "background": 1}]}, "belong to the chain"),
    ],
)
def test_a_fault_is_named(measurement, spec, message):
    with pytest.raises(InputError, match=message):
        problem(measurement, spec)


@pytest.mark.parametrize(("axes", "message"), [("YXC", "names 3 axes"), ("YY", "at most once"), ("CT", "no spatial")])
def test_wrong_axes_are_named(axes, message):
    with pytest.raises(InputError, match=message):
        problem(IMAGE, IDENTITY, axes)


@pytest.mark.parametrize(
    ("shape", "spec", "axes"),
    [
        ((9,), IDENTITY, "X"),
        ((8, 9, 3), IDENTITY, "YXC"),
        ((1, 8, 9), IDENTITY, "NYX"),
        ((8, 9, 1), IDENTITY, "YXC"),
        ((8, 9, 3), {"kind": "mask", "mask": np.ones((8, 9))}, "YXC"),
        ((8, 9, 3), {"kind": "mask", "mask": np.ones((8, 9, 3))}, "YXC"),
        ((7, 8, 9), {"kind": "mask", "mask": np.ones((7, 8, 9))}, "ZYX"),
        ((8, 9, 3), {"kind": "blur", "kernel": np.ones((2, 2, 2))}, "ZYX"),
        ((7, 8, 9), {"kind": "blur", "sigma": [2, 1, 1]}, "ZYX"),
        ((5, 3), {"kind": "matrix", "matrix": np.ones((5, 12)), "signal_shape": [3, 4]}, "YXC"),
    ],
)
def test_the_operator_settles_the_axes(shape, spec, axes):
    assert problem(np.ones(shape), spec).geometry.signal.axes == axes


def test_a_reference_is_the_frame_or_the_whole_scene():
    spec, scene = {"kind": "blur", "kernel": np.ones((3, 4))}, np.arange(12 * 14).reshape(12, 14)
    assert np.array_equal(problem(IMAGE, spec, reference=scene).reference[0, 0], scene[1:11, 1:12])
    with pytest.raises(InputError, match="reference: shape"):
        problem(IMAGE, spec, reference=scene[1:])


def test_an_operator_is_checked_without_a_measurement():
    with pytest.raises(InputError, match="sums to"):
        check_operator(parse_operator({"kind": "blur", "kernel": [1, -1]}))


def test_an_option_of_another_method_is_refused():
    with pytest.raises(InputError, match=r"options\.atoms: unknown field"), validating():
        Recipe(method="tv", options={"atoms": 3})


def test_a_digest_ignores_byte_order_and_layout_but_not_shape():
    assert digest(IMAGE) == digest(np.asfortranarray(IMAGE.astype(">f8"))) != digest(IMAGE.reshape(11, 10))

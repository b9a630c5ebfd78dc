"""One battery for every operator, against SciPy and dense float64 algebra."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage.transform import downscale_local_mean

from nullsight_core.problem import build_problem
from nullsight_core.schemas import Recipe, parse_operator
from nullsight_solvers import simulate
from nullsight_solvers.operators import as_tensor, build_frame_operator, build_operator
from tests.solvers.scenes import holes, k_space

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    spec: dict
    shape: tuple
    expected: object
    """What the operator does to one channel of the clean image."""


def kernel(*shape):
    values = RANDOM.random(shape) + 0.1
    return values / values.sum()


def blur(shape, taps, boundary):
    expected = {
        "unknown": lambda x: signal.convolve(x, taps, "valid"),
        "full": lambda x: signal.convolve(x, taps, "full"),
        "periodic": lambda x: ndimage.convolve(x, taps, mode="wrap"),
        "zero": lambda x: ndimage.convolve(x, taps, mode="constant"),
    }
    return Case({"kind": "blur", "kernel": 7 * taps, "boundary": boundary}, shape, expected[boundary])


def mask(shape):
    keep = holes(shape)
    return Case({"kind": "mask", "mask": keep}, shape, lambda x: x * keep)


def downsample(shape, factor):
    return Case({"kind": "downsample", "factor": factor}, shape, lambda x: downscale_local_mean(x, factor))


def matrix(shape, rows):
    values = RANDOM.normal(size=(rows, np.prod(shape)))
    return Case({"kind": "matrix", "matrix": values, "signal_shape": shape}, shape, lambda x: values @ x.ravel())


def mri(shape):
    keep = holes(shape)
    return Case({"kind": "mri", "mask": keep}, shape, lambda x: keep * k_space(x))


def chain(first, second):
    spec = {"kind": "chain", "steps": [first.spec, second.spec]}
    return Case(spec, first.shape, lambda x: second.expected(first.expected(x)))


TAPS = kernel(5, 3)
SHAPES = {1: ((13,), (4,)), 2: ((7, 10), (3, 4)), 3: ((4, 5, 7), (2, 3, 3))}
CASES = {
    **{f"identity-{n}d": Case({"kind": "identity"}, shape, lambda x: x) for n, (shape, _) in SHAPES.items()},
    **{f"mask-{n}d": mask(shape) for n, (shape, _) in SHAPES.items()},
    **{f"mri-{n}d": mri(shape) for n, (shape, _) in SHAPES.items()},
    **{
        f"blur-{boundary}-{n}d": blur(shape, kernel(*size), boundary)
        for boundary in ("unknown", "periodic", "zero", "full")
        for n, (shape, size) in SHAPES.items()
    },
    "blur-larger-than-the-image": blur((4, 5), kernel(7, 6), "full"),
    "blur-sigma": Case(
        {"kind": "blur", "sigma": [0.7, 1.1], "boundary": "periodic"},
        (9, 12),
        lambda x: ndimage.gaussian_filter(x, (0.7, 1.1), mode="wrap"),
    ),
    "downsample-1d": downsample((15,), 3),
    "downsample-2d": downsample((8, 15), (2, 3)),
    "downsample-3d": downsample((4, 6, 10), 2),
    "downsample-kernel": Case(
        {"kind": "downsample", "factor": 2, "kernel": TAPS},
        (11, 9),
        lambda x: signal.convolve(x, TAPS, "valid")[::2, ::2],
    ),
    "matrix-wide": matrix((5, 7), 12),
    "matrix-tall": matrix((9,), 14),
    "blur-then-mask": chain(blur((9, 10), kernel(3, 4), "unknown"), mask((7, 7))),
    "mask-then-blur": chain(mask((7, 9)), blur((7, 9), kernel(3, 3), "zero")),
    "blur-then-downsample": chain(blur((10, 13), kernel(3, 4), "unknown"), downsample((8, 10), 2)),
    "downsample-then-blur": chain(downsample((12, 14), 2), blur((6, 7), kernel(2, 3), "unknown")),
    "periodic-blur-then-downsample": chain(blur((8, 10), kernel(3, 3), "periodic"), downsample((8, 10), 2)),
    "blur-then-mri": chain(blur((8, 9), kernel(3, 3), "unknown"), mri((6, 7))),
    "blur-then-matrix": chain(blur((7, 8), kernel(3, 3), "unknown"), matrix((5, 6), 11)),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def measure(case, channels, seed=0):
    clean = np.random.default_rng(seed).normal(size=(channels, *case.shape))
    return clean, *simulate(clean, case.spec, axes="C" + "ZYX"[-len(case.shape) :])


def build(case, device, builder=lambda *inputs: build_operator(*inputs)[0]):
    _, y, axes = measure(case, 2)
    problem = build_problem(y, parse_operator(case.spec), Recipe(axes=axes))
    observed = problem.observed[0].repeat(1 + np.iscomplexobj(y), 0)
    return builder(problem.geometry, as_tensor(observed, device))


def dense(apply, shape, device):
    count = int(np.prod(shape))
    basis = torch.eye(count, device=device).view(count, *shape)
    return torch.stack([apply(column) for column in basis]).flatten(1).T.cpu().double().numpy()


@every_case
@pytest.mark.parametrize("channels", [1, 4])
def test_it_agrees_with_scipy(case, channels):
    clean, y, _ = measure(case, channels)
    np.testing.assert_allclose(y, np.stack([case.expected(x) for x in clean]), atol=1e-5)


@every_case
def test_the_adjoint_is_the_transpose_and_the_norm_is_the_largest_singular_value(case, device):
    operator = build(case, device)
    forward = dense(operator.forward, operator.signal_shape, device)
    np.testing.assert_allclose(dense(operator.adjoint, operator.measured_shape, device), forward.T, atol=1e-6)
    assert operator.norm == pytest.approx(np.linalg.norm(forward, 2), rel=0.02)


@every_case
@pytest.mark.parametrize("is_restricted", [False, True])
def test_the_proximal_step_solves_its_normal_equations(case, is_restricted, device):
    operator = build(case, device)
    forward = dense(operator.forward, operator.signal_shape, device)
    if is_restricted:
        keep = np.broadcast_to(holes(operator.measured_shape[1:], 0.7, seed=5), operator.measured_shape)
        operator, forward = operator.restrict(as_tensor(keep, device)), forward * keep.reshape(-1, 1)
    v, y = (RANDOM.normal(size=shape) for shape in (operator.signal_shape, operator.measured_shape))
    expected = np.linalg.solve(forward.T @ forward + 0.3 * np.eye(v.size), forward.T @ y.ravel() + 0.3 * v.ravel())
    found = operator.prox(as_tensor(v, device), as_tensor(y, device), 0.3)
    np.testing.assert_allclose(found.cpu().flatten(), expected, atol=2e-4)


@every_case
def test_the_range_projection_passes_strong_directions_and_stops_the_kernel(case, device):
    operator = build(case, device, build_frame_operator)
    _, gains, directions = np.linalg.svd(dense(operator.forward, operator.signal_shape, device))
    gains = np.pad(gains / gains[0], (0, len(directions) - len(gains)))
    projection = operator.range_projection(0.05)
    probes = directions[:: 1 + len(directions) // 12], gains[:: 1 + len(directions) // 12]
    for direction, gain in zip(*probes, strict=True):
        kept = projection.apply(as_tensor(direction.reshape(operator.signal_shape), device)).cpu().flatten()
        hard, soft = float(gain > 0.05), gain**2 / (gain**2 + 0.05**2)
        assert min(np.abs(kept.numpy() - share * direction).max() for share in (hard, soft)) < 5e-3
    assert projection.fraction == pytest.approx(np.mean(gains > 0.05), abs=0.2)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.lists(st.tuples(st.integers(1, 5), st.integers(1, 7)), min_size=1, max_size=3),
    boundary=st.sampled_from(["unknown", "zero", "full"]),
)
def test_any_blur_of_any_size_agrees_with_scipy(sizes, boundary):
    case = blur(tuple(taps + more - 1 for taps, more in sizes), kernel(*(taps for taps, _ in sizes)), boundary)
    clean, y, _ = measure(case, 1)
    np.testing.assert_allclose(y[0], case.expected(clean[0]), atol=1e-5)

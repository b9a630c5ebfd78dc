"""deepinv: total variation by FISTA, from a warm start."""

from collections.abc import Iterator
from typing import Any

import deepinv
import numpy as np
import torch

from benchmarks.cases import Case
from benchmarks.peers.common import kernel_of, mask_of, smooth_fill
from benchmarks.timing import Attempt, sweep
from nullsight_core.schemas import Array

# For each kind of operator: the weights to try, and enough iterations to converge.
_SEARCH = {
    "identity": ((0.04, 0.06, 0.08, 0.11), 100),
    "mask": ((0.002, 0.005, 0.012, 0.03), 100),
    "blur": ((0.0005, 0.001, 0.002, 0.004), 300),
    "mri": ((0.003, 0.008, 0.02), 300),
}


def attempts(case: Case) -> Iterator[Attempt]:
    weights, iterations = _SEARCH[case.spec.kind]
    y = _batch(case.measurement)
    physics, start = _model(case, y)

    def solve(weight: float) -> Array:
        solver = deepinv.optim.FISTA(
            prior=deepinv.optim.TVPrior(n_it_max=20),
            data_fidelity=deepinv.optim.L2(),
            lambda_reg=weight,
            stepsize=1.0,
            custom_init=lambda y, physics: {"est": (start, start)},
            max_iter=iterations,
            early_stop=True,
            thres_conv=1e-4,
        )
        return _framed(solver(y, physics)[0].detach().numpy(), case.truth.shape)

    return sweep(case, solve, "weight", weights)


def _model(case: Case, y: torch.Tensor) -> tuple[Any, torch.Tensor]:
    """The physics, and the first iterate."""
    shape = case.measurement.shape
    match case.spec.kind:
        case "mask":
            return deepinv.physics.Inpainting((1, *shape), mask=_batch(mask_of(case))[0]), _batch(
                smooth_fill(case, 1.0)
            )
        case "blur":
            kernel = kernel_of(case)
            scene = np.pad(case.measurement, [(side // 2,) for side in kernel.shape], "edge")
            return deepinv.physics.Blur(_batch(kernel), padding="valid", use_fft=True), _batch(scene)
        case "mri":
            physics = deepinv.physics.MRI(mask=_batch(mask_of(case)), img_size=(2, *shape))
            return physics, physics.A_adjoint(y)
    return deepinv.physics.Denoising(), y


def _batch(image: Array) -> torch.Tensor:
    """deepinv keeps the parts of a complex image as two channels."""
    channels = [image.real, image.imag] if np.iscomplexobj(image) else [image]
    return torch.from_numpy(np.array([channels], np.float32))


def _framed(channels: Array, shape: tuple[int, ...]) -> Array:
    image = np.hypot(*channels) if len(channels) == 2 else channels[0]
    top, left = np.subtract(image.shape, shape) // 2
    return image[top : top + shape[0], left : left + shape[1]]

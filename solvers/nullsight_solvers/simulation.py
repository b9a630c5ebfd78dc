"""The measurement that an instrument would make of a clean image."""

from math import isfinite, prod
from typing import Any

import numpy as np
import torch

from nullsight_core.problem.arrays import numbers
from nullsight_core.problem.geometry import fit_to_scene
from nullsight_core.problem.tomography import beam
from nullsight_core.schemas import Array, InputError, OperatorSpec, Recipe, parse_operator, validating
from nullsight_solvers.complexes import join_complex, split_complex
from nullsight_solvers.grids import HOST
from nullsight_solvers.operators import as_tensor, build_operator
from nullsight_solvers.randomness import Random


def simulate(
    clean: Array,
    spec: OperatorSpec | dict[str, Any],
    *,
    noise: float = 0.0,
    axes: str | None = None,
    seed: int = 0,
) -> tuple[Array, str]:
    """The measurement, with Gaussian noise of deviation `noise` and zeros in its holes, and its axes.

    With an unknown boundary it has only the samples whose whole neighbourhood is in the clean image.
    With flats it is raw counts.
    """
    spec, clean = parse_operator(spec), numbers(clean, "clean image")
    with validating():
        Recipe(seed=seed)
    if not np.isfinite(clean).all():
        raise InputError("clean image: holds NaN or infinite values")
    if not isfinite(noise) or noise < 0:
        raise InputError(f"noise: must be zero or more, not {noise}")
    scene, geometry = fit_to_scene(spec, clean.shape, axes)
    if geometry.rays and geometry.rays.center == "estimate":
        raise InputError("operator.center: a simulation needs the centre itself, not an estimate")
    background = np.float32(0 if spec.background == "estimate" else spec.background)
    levels = beam(spec, geometry.measured)
    is_complex = geometry.is_fourier or np.iscomplexobj(clean)
    device = HOST
    random, items = Random(seed, device), []
    for item, (signal, sampled) in enumerate(zip(scene.pack(clean), geometry.sampled, strict=True)):
        observed = as_tensor(sampled.repeat(1 + is_complex, 0), device)
        operator, _ = build_operator(geometry.for_item(item), observed)
        x = as_tensor(split_complex(signal + 0j if is_complex else signal), device)
        if x.numel() == prod(operator.signal_shape):
            x = x.reshape(operator.signal_shape)  # a matrix may take the image as a vector
        grid = torch.zeros(operator.signal_shape, device=device)
        shared = tuple(slice(min(sizes)) for sizes in zip(x.shape, grid.shape, strict=True))
        grid[shared] = x[shared]
        y, error = (
            join_complex(part.numpy()) if is_complex else part.numpy()
            for part in (operator.forward(grid), noise * random.normal(*observed.shape))
        )
        y = y + background
        if levels:
            flat, dark = (level[item] for level in levels)
            y = dark + (flat - dark) * np.exp(-y)
        items.append((y + error) * sampled)
    return geometry.measured.unpack(np.stack(items)), geometry.measured.axes

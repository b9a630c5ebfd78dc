"""From a checked geometry to torch operators."""

from dataclasses import replace
from typing import assert_never

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from nullsight_core.problem import Geometry, stages
from nullsight_core.schemas import Array
from nullsight_solvers.grids import Region, Shape
from nullsight_solvers.operators.base import Operator
from nullsight_solvers.operators.chain import chain
from nullsight_solvers.operators.convolution import Convolution
from nullsight_solvers.operators.dense import Dense
from nullsight_solvers.operators.fourier import Fourier
from nullsight_solvers.operators.radon import Radon
from nullsight_solvers.operators.sampling import Padding, Sampling, Window


def build_operator(geometry: Geometry, observed: Tensor) -> tuple[Operator, Region]:
    """The operator, and the frame's place in its signal, which an unknown boundary makes larger.

    `observed` is a mask of ones and zeros in the shape of one item's measurement. The geometry is calibrated.
    """
    shape, device = tuple(observed.shape), observed.device
    frame = geometry.scene[1]
    steps: list[Operator] = []
    margins = [(0, 0)] * len(frame)
    for stage, spatial in reversed(list(zip(geometry.stages, geometry.shapes, strict=False))):
        match stage:
            case stages.Filter():
                steps.insert(0, _filter(stage, (shape[0], *spatial), shape, device))
                if stage.looks_outside:
                    grid = steps[0].signal_shape[1:]
                    margins = [(part.start, size - part.stop) for part, size in zip(frame, grid, strict=True)]
            case stages.Keep():
                mask = np.pad(stage.mask, [(0, 0), *margins], constant_values=True)
                steps.insert(0, Sampling(as_tensor(mask, device).repeat_interleave(shape[0] // len(mask), 0)))
            case stages.Fourier():
                steps.insert(0, Fourier(shape, device, _coil_maps(geometry, device)))
            case stages.Dense():
                steps.insert(0, Dense((shape[0], *spatial), as_tensor(stage.matrix, device)))
            case stages.Rays():
                center = spatial[1] // 2 if stage.center is None else float(stage.center)
                angles = as_tensor(stage.angles, device, np.float64)
                steps.insert(0, Radon((shape[0], *spatial), angles, center, stage.gain))
            case stages.Coils():
                pass  # they are part of the transform after them
            case _:
                assert_never(stage)
        shape = steps[0].signal_shape
    if not steps:
        return Sampling(observed), frame
    if not observed.all():
        steps[-1] = steps[-1].restrict(observed)
    return chain(*steps), frame


def build_frame_operator(geometry: Geometry, observed: Tensor) -> Operator:
    """The operator with its blurs wrapped round the frame, where range and kernel have a closed form."""
    wrapped, shapes = list(geometry.stages), list(geometry.shapes)
    for index, stage in enumerate(wrapped):
        if isinstance(stage, stages.Filter):
            if stage.boundary == "full":
                if index < len(wrapped) - 1 or not observed.all():
                    continue
                shapes[-1] = shapes[-2]
                observed = observed.new_ones(len(observed), *shapes[-1])
            wrapped[index] = replace(stage, boundary="periodic")
    return build_operator(replace(geometry, stages=tuple(wrapped), shapes=tuple(shapes)), observed)[0]


def as_tensor(array: Array, device: torch.device, dtype: type = np.float32) -> Tensor:
    return torch.from_numpy(np.array(array, dtype, order="C")).to(device)


def _coil_maps(geometry: Geometry, device: torch.device) -> Tensor | None:
    if geometry.coils is None:
        return None
    assert geometry.coils.maps is not None
    return as_tensor(geometry.coils.maps[0], device, np.complex64)


def _filter(stage: stages.Filter, signal: Shape, measured: Shape, device: torch.device) -> Operator:
    """Convolve on a grid wide enough that no wanted sample wraps, then pick those samples."""
    kernel = as_tensor(stage.kernel, device, np.float64)
    zeros = (0,) * kernel.ndim
    if stage.boundary == "periodic" or (stage.boundary == "unknown" and not stage.looks_outside):
        convolution = Convolution(signal, kernel, stage.origin)
        if signal == measured:
            return convolution
        return chain(convolution, Window(signal, _region(zeros, measured, stage.factor), device))
    if stage.boundary == "full":
        padding = Padding(Window(measured, _region(stage.origin, signal, stage.factor), device))
        return chain(padding, Convolution(measured, kernel, stage.origin))
    grid = (signal[0], *(next_fast_len(size, real=True) for size in stage.reach(measured[1:])))
    window = Window(grid, _region(stage.margin, measured, stage.factor), device)
    blur = chain(Convolution(grid, kernel, stage.origin), window)
    return blur if stage.boundary == "unknown" else chain(Padding(window), blur)


def _region(start: Shape, shape: Shape, step: Shape) -> Region:
    return tuple(slice(a, a + (n - 1) * s + 1, s) for a, n, s in zip(start, shape[1:], step, strict=True))

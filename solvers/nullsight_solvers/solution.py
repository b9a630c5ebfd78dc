"""One item's outcome, brought back to the host and to the input's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nullsight_core.problem import Geometry
from nullsight_core.schemas import Array
from nullsight_solvers.diagnostics.spectra import Rings
from nullsight_solvers.operators import Projection, as_tensor, build_frame_operator
from nullsight_solvers.prepare import join_complex, split_complex
from nullsight_solvers.task import Outcome, Task


@dataclass(frozen=True)
class Solution:
    """Arrays are (channel, *spatial)."""

    image: Array
    first_guess: Array
    atoms: Array | None
    parameters: dict[str, Any]
    converged: bool
    sigma: float
    noise_ratio: float
    heldout_error: float | None
    projection: Projection
    transfer: Tensor
    coverage: Tensor
    """The share of each ring of frequencies that is in the range."""
    device: torch.device

    def project(self, x: Array) -> Array:
        """The part of x in the operator's range."""
        is_complex = np.iscomplexobj(self.image)
        if self.projection.fraction == 1:
            return x
        if np.iscomplexobj(x) and not is_complex:
            return self.project(x.real) + 1j * self.project(x.imag)
        size = float(np.abs(x).max()) or 1.0  # squares of raw values may not fit float32
        channels = split_complex(x / size + 0j if is_complex else x / size)
        seen = self.projection.apply(as_tensor(channels, self.device)).cpu().numpy() * size
        return join_complex(seen) if is_complex else seen


def restore(task: Task, x: Tensor) -> Array:
    """An iterate cropped to the frame, in the input's units."""
    values = (x[:, *task.frame].double() * task.units.scale + task.units.offset).float().cpu().numpy()
    return join_complex(values) if task.is_complex else values


def conclude(geometry: Geometry, task: Task, outcome: Outcome) -> Solution:
    data, units = task.data, task.units
    error = None if outcome.validated is None else task.validation.heldout_error(outcome.validated)
    on_frame = build_frame_operator(geometry, data.observed)
    projection, rings = on_frame.range_projection(task.cutoff), Rings(geometry.signal.spatial, data.y.device)
    return Solution(
        image=restore(task, outcome.image),
        first_guess=restore(task, data.first_guess),
        atoms=None if outcome.atoms is None else outcome.atoms.cpu().numpy(),
        parameters=outcome.parameters,
        converged=outcome.converged,
        sigma=data.sigma * units.measurement,
        noise_ratio=data.sigma,
        heldout_error=None if error is None else error * units.measurement**2,
        projection=projection,
        transfer=rings.gain(on_frame.gram, len(data.y)),
        coverage=rings.gain(projection.apply, len(data.y)),
        device=data.y.device,
    )

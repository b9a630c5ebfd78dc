"""A small picture of an iterate, for whoever watches a job."""

from collections.abc import Callable
from math import ceil

import numpy as np

from nullsight_core.schemas import Array
from nullsight_solvers.solution import restore
from nullsight_solvers.task import Iterate, Task

_SIDE = 256


def show(on_preview: Callable[[Array], None], task: Task, iterate: Iterate) -> None:
    """The middle slice, in colour if it has three channels, and otherwise its first."""
    image = restore(task, iterate.image)
    image = image[:, image.shape[1] // 2] if image.ndim == 4 else image.reshape(len(image), -1, image.shape[-1])
    step = ceil(max(image.shape[1:]) / _SIDE)
    image = image[:, ::step, ::step]
    image = np.abs(image) if task.is_complex else image
    on_preview(np.moveaxis(image, 0, -1) if len(image) == 3 else image[0])

"""From a model's card and weights to its network."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from nullsight_core.problem import Model
from nullsight_core.schemas import InputError
from nullsight_core.schemas.models import Architecture
from nullsight_solvers.grids import fast_layout
from nullsight_solvers.networks.denoising import Denoiser, DnCnn
from nullsight_solvers.networks.dictionaries import Dictionary, Filters, Patches
from nullsight_solvers.networks.reconstructors import MessagePassing, Residual, Unrolled
from nullsight_solvers.randomness import Random
from nullsight_solvers.task import Task

NETWORKS: dict[str, Callable[[Architecture, Random], nn.Module]] = {
    "unrolled": Unrolled,
    "passing": MessagePassing,
    "residual": Residual,
    "denoiser": Denoiser,
    "dncnn": DnCnn,
    "filters": Filters,
    "patches": Patches,
    "atoms": Dictionary,
}
_KEPT_READY = 8


class _Shapes(Random):
    """Tensors with no memory behind them, so that a card cannot ask for more than its weights fill."""

    def __init__(self) -> None:
        self.device = torch.device("meta")

    def normal(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device)

    uniform = normal


def network_for(task: Task) -> Any:
    """That of the task's model, ready on its device."""
    assert task.model is not None
    design, grid = task.model.card.architecture, task.data.operator.signal_shape[1:]
    is_too_small = any(size < side for size, side in zip(grid, design.support, strict=False))
    if is_too_small or (design.signal_shape and design.support != grid):
        raise InputError(f"model: it works on a grid of {design.support}, which a signal of {grid} does not fit")
    return _build(task.model, task.data.y.device)


@lru_cache(_KEPT_READY)
def _build(model: Model, device: torch.device) -> nn.Module:
    design = model.card.architecture
    weights = {name: fast_layout(torch.tensor(array, device=device)) for name, array in model.weights.items()}
    try:
        network = NETWORKS[design.kind](design, _Shapes())
        network.load_state_dict(weights, assign=True)
    except RuntimeError:
        raise InputError("model: its weights are not those of the network that its card describes") from None
    return network.requires_grad_(False).eval()

"""Optimisers, and their state as plain arrays."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from nullsight_solvers.networks.layers import Convolution

_MOMENTUM = 0.9
# The quintic that takes every singular value near one in five steps (Jordan et al. 2024).
_QUINTIC, _QUINTIC_STEPS = (3.4445, -4.775, 2.0315), 5
# Fewer outputs than this make a head, whose gradient has too low a rank to even out.
_NARROWEST = 16


class Muon(Optimizer):
    """Momentum with its singular values evened out, so that a layer learns all its features at one pace.

    torch's own takes only matrices, and only in releases later than the oldest that is supported.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float) -> None:
        super().__init__(weights, {"lr": rate, "decay": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            x = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            x = x / (x.norm() + 1e-12)
            for _ in range(_QUINTIC_STEPS):
                gram = x @ x.T
                x = x.addmm(gram.addmm(gram, gram, beta=_QUINTIC[1], alpha=_QUINTIC[2]), x, beta=_QUINTIC[0])
            weight.mul_(1 - group["lr"] * group["decay"])
            # Scaled so that its values are the size of Adam's.
            weight.sub_(x.view(weight.shape), alpha=group["lr"] * 0.2 * max(x.shape) ** 0.5)


def optimisers_for(module: nn.Module, rate: float) -> list[Optimizer]:
    layers = (layer for layer in module.modules() if isinstance(layer, Convolution))
    wide = {layer.weight: None for layer in layers if len(layer.weight) >= _NARROWEST}
    rest = [weight for weight in module.parameters() if weight not in wide]
    return [Adam(rest, rate, betas=(_MOMENTUM, 0.99), fused=True), *([Muon(wide, rate)] if wide else [])]


def save_state(optimisers: list[Optimizer]) -> dict[str, Tensor]:
    return {
        f"{number}/{index}/{name}": value
        for number, optimiser in enumerate(optimisers)
        for index, values in optimiser.state_dict()["state"].items()
        for name, value in values.items()
    }


def load_state(optimisers: list[Optimizer], saved: dict[str, Tensor]) -> None:
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, value in saved.items():
        number, index, name = key.split("/")
        weight = optimisers[int(number)].param_groups[0]["params"][int(index)]
        # A fused step walks a weight and its moments as flat memory, so their layouts must agree.
        laid_out = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value
        states[int(number)]["state"].setdefault(int(index), {})[name] = laid_out
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)

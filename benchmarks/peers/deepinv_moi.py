"""deepinv's multi-operator imaging through masks: its U-Net and its two losses, sized for a processor."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import deepinv
import numpy as np
import torch

from benchmarks.cases import Case
from benchmarks.peers.common import mask_of
from nullsight_core.problem import Part
from nullsight_core.schemas import Array

# Its default U-Net on whole pictures would take a few dozen steps in the budget.
_WIDTHS, _SIDE, _BATCH, _RATE = (16, 32, 64), 48, 8, 2e-3


def scores(parts: Sequence[Part], cases: Sequence[Case], seconds: float, clock: Callable[[], float]) -> dict[str, Any]:
    torch.manual_seed(0)
    random, stacks = np.random.default_rng(0), [(part.load()[0], dict(part.spec)["mask"]) for part in parts]
    model = deepinv.models.ArtifactRemoval(deepinv.models.UNet(channels_per_scale=_WIDTHS, batch_norm=False))
    optimiser = torch.optim.Adam(model.parameters(), _RATE)

    def draw() -> tuple[torch.Tensor, Any]:
        stack, mask = stacks[random.integers(len(stacks))]
        window = [slice(start, start + _SIDE) for start in random.integers(np.subtract(mask.shape, _SIDE - 1))]
        return _problem(stack[random.integers(len(stack), size=_BATCH)][:, *window], mask[*window])

    started, steps = clock(), 0
    while (left := 1 - (clock() - started) / seconds) > 0:
        (y, physics), steps = draw(), steps + 1
        losses = deepinv.loss.MCLoss(), deepinv.loss.MOILoss([draw()[1]])
        x = model(y, physics)
        optimiser.zero_grad()
        torch.stack([loss(x_net=x, y=y, physics=physics, model=model).mean() for loss in losses]).sum().backward()
        optimiser.param_groups[0]["lr"] = _RATE * left
        optimiser.step()
    with torch.no_grad():
        psnrs = [case.psnr(model(*_problem(case.measurement[None], mask_of(case))).numpy()) for case in cases]
    return {"steps": steps, "seconds": seconds, "threads": torch.get_num_threads(), "psnr": fmean(psnrs)}


def _problem(stack: Array, mask: Array) -> tuple[torch.Tensor, Any]:
    physics = deepinv.physics.Inpainting((1, *mask.shape), torch.tensor(mask[None], dtype=torch.float32))
    return torch.tensor(stack[:, None], dtype=torch.float32), physics

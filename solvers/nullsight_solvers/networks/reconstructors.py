"""Networks that take measurements, with their operator, to signals."""

import torch
from torch import Tensor, nn

from nullsight_core.schemas.models import Architecture
from nullsight_solvers.batches import Batch, each
from nullsight_solvers.networks.bodies import Perceptron, UNet
from nullsight_solvers.networks.layers import box_mean
from nullsight_solvers.randomness import Random

# Detail is what a box of the first side smooths away, and contrast is its size in a box of the second.
_DETAIL_SIDE, _CONTRAST_SIDE = 3, 9
# The least contrast, at unit scale: less would blow up grain to the size of an edge.
_FAINTEST = 0.07
# The signal itself comes in faintly, since it is far larger than the detail that matters.
_LEVEL = 0.25


class _Corrected(nn.Module):
    """Has steps x ← x + τ·A†(y − Ax). Without noise τ is one, so the result agrees with the measurement."""

    def __init__(self, count: int, random: Random) -> None:
        super().__init__()
        # The logarithm of the error that the estimate has before each step.
        self.errors = nn.Parameter(torch.linspace(-1, -2.5, count, device=random.device))

    def step_sizes(self, batch: Batch) -> list[Tensor]:
        sizes = 1 / (1 + (batch.sigma / self.errors.exp()[:, None]) ** 2)
        return [each(size, batch.first_guess) for size in sizes]


class Unrolled(_Corrected):
    """Proximal gradient descent, with a U-Net in place of each proximal step."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__(design.stages + 1, random)
        shape = (3 * design.channels + 2, design.channels, design.dimensions, design.width)
        self.bodies = nn.ModuleList(UNet(*shape, random) for _ in range(design.stages))

    def forward(self, batch: Batch) -> Tensor:
        x, carried, (*steps, last) = batch.first_guess, 0.0, self.step_sizes(batch)
        for body, step in zip(self.bodies, steps, strict=True):
            correction = batch.correction(x)
            x = x + step * correction
            features, contrast = _features(batch, x, correction)
            change, carried = body(features, carried)
            x = x + contrast * change
        return x + last * batch.correction(x)


def _features(batch: Batch, x: Tensor, correction: Tensor) -> tuple[Tensor, Tensor]:
    """In units of the local contrast, so that what is learned on one edge holds for a fainter one too."""
    detail, sigma = x - box_mean(x, _DETAIL_SIDE), each(batch.sigma, x)
    contrast = (box_mean(detail.detach().square().mean(1, keepdim=True), _CONTRAST_SIDE) + _FAINTEST**2).sqrt()
    coverage = 2 * batch.coverage[:, :1] - 1 if batch.is_image else torch.zeros_like(contrast)
    features = [detail / contrast, correction / contrast, _LEVEL * x, coverage, 2 * sigma / (sigma + contrast)]
    return torch.cat(features, 1), contrast


class MessagePassing(_Corrected):
    """Approximate message passing with one perceptron as its denoiser (Metzler, Mousavi and Baraniuk 2017).

    Scaled by n/m, a correction leaves an error like white noise whatever the operator, so all share what is learned.
    """

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__(1, random)
        self.body = Perceptron(design.channels, design.support, design.width, random)
        # For each stage: the share of the last correction that is kept, and in logarithm the step and the input's gain.
        self.gains = nn.Parameter(torch.zeros(design.stages, 3, device=random.device))

    def forward(self, batch: Batch) -> Tensor:
        x = correction = torch.zeros_like(batch.first_guess)
        boost = each(x[0].numel() / batch.observed.flatten(1).sum(1), x).clamp_min(1)
        for memory, step, gain in 3 * self.gains:
            correction = boost * batch.correction(x) + memory * correction
            x = self.body((x + step.exp() * correction) * gain.exp() / 2) / 2
        return x + self.step_sizes(batch)[0] * batch.correction(x)


class Residual(nn.Module):
    """The poster's networks: x = A†y + body(A†y)."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        self.body: nn.Module
        if design.signal_shape:
            self.body = Perceptron(design.channels, design.support, design.width, random)
        else:
            self.body = UNet(design.channels, design.channels, design.dimensions, design.width, random)

    def forward(self, batch: Batch) -> Tensor:
        x = batch.correction(torch.zeros_like(batch.first_guess))
        return x + (self.body(x) if isinstance(self.body, Perceptron) else self.body(x)[0])

"""Networks that take measurements, with their operator, to signals."""

import torch
from torch import Tensor, nn

from nullsight_core.schemas.models import Architecture
from nullsight_solvers.batches import Batch, each
from nullsight_solvers.networks.bodies import Perceptron, UNet
from nullsight_solvers.randomness import Random

# What a body adds is about this size at unit scale, and so is what it must notice.
_DETAIL = 0.25


def _body(design: Architecture, inputs: int, random: Random) -> nn.Module:
    if design.signal_shape:
        return Perceptron(inputs, design.channels, design.support, design.width, random)
    return UNet(inputs, design.channels, design.dimensions, design.width, random)


class Unrolled(nn.Module):
    """Proximal gradient descent with a body in place of each proximal step: x ← x + body(x), x ← x + τ·A†(y − Ax).

    τ is one without noise, so the result agrees with the measurement, and it falls as the noise grows.
    """

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        self.is_whole = design.signal_shape is not None
        inputs = design.channels if self.is_whole else 2 * design.channels + 2
        self.bodies = nn.ModuleList(_body(design, inputs, random) for _ in range(design.stages))
        # The error, in logarithm, that the estimate has before each step.
        self.errors = nn.Parameter(torch.linspace(-1, -2.5, design.stages + 1, device=random.device))

    def forward(self, batch: Batch) -> Tensor:
        x, carried = batch.first_guess, 0.0
        sigma = each(batch.sigma, x)
        steps = 1 / (1 + (sigma[None] / self.errors.exp().view(-1, *[1] * x.ndim)) ** 2)
        correction = batch.correction(x)
        plane = x[:, :1]
        context = [batch.coverage[:, :1] - 0.5 if batch.is_image else 0 * plane, (sigma / _DETAIL).expand_as(plane)]
        for body, step in zip(self.bodies, steps, strict=False):
            x = x + step * correction
            change, carried = body(x if self.is_whole else torch.cat([x, correction / _DETAIL, *context], 1), carried)
            x = x + _DETAIL * change
            correction = batch.correction(x)
        return x + steps[-1] * correction


class Residual(nn.Module):
    """The poster's networks: x = A†y + body(A†y)."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        self.body = _body(design, design.channels, random)

    def forward(self, batch: Batch) -> Tensor:
        x = batch.correction(torch.zeros_like(batch.first_guess))
        return x + self.body(x)[0]

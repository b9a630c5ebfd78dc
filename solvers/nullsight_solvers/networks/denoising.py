"""Trained denoisers. Each takes (item, channel, *spatial) and each item's noise level, at unit scale."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nullsight_core.schemas.models import Architecture
from nullsight_solvers.batches import each
from nullsight_solvers.grids import fast_layout
from nullsight_solvers.networks.bodies import UNet
from nullsight_solvers.networks.layers import Convolution
from nullsight_solvers.randomness import Random


class Denoiser(nn.Module):
    """Told the level, it predicts the noise in units of that level, so every level is as easy to learn."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        self.body = UNet(design.channels + 1, design.channels, design.dimensions, design.width, random)

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        level = each(level, noisy)
        told = (level.log() / 2 + 1).expand_as(noisy[:, :1])
        return noisy - level * self.body(torch.cat([noisy / (level + 0.2), told], 1))[0]


class _Normalised(Convolution):
    """With batch normalisation and a ReLU."""

    def __init__(self, width: int, size: tuple[int, ...], random: Random) -> None:
        super().__init__(width, width, size, random)
        self.gain, self.shift = (nn.Parameter(torch.full_like(self.bias, value)) for value in (1, 0))
        self.mean, self.variance = (nn.Buffer(torch.full_like(self.bias, value)) for value in (0, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x)
        return functional.batch_norm(x, self.mean, self.variance, self.gain, self.shift, self.training).relu_()


class DnCnn(nn.Module):
    """Zhang et al. 2017. It is blind: the level is not used."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        size = (3,) * design.dimensions
        self.first = Convolution(design.channels, design.width, size, random)
        self.middle = nn.Sequential(*(_Normalised(design.width, size, random) for _ in range(design.stages - 2)))
        self.last = Convolution(design.width, design.channels, size, random)
        nn.init.zeros_(self.last.weight)

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        return noisy - self.last(self.middle(self.first(fast_layout(noisy)).relu_()))

"""The encoder and decoder of "Deep Image Prior" (Ulyanov, Vedaldi and Lempitsky 2018)."""

import torch
from torch import Tensor, nn

from nullsight_solvers.grids import fast_layout, resize
from nullsight_solvers.networks.layers import Block, Convolution
from nullsight_solvers.randomness import Random

_WIDTH, _SKIP_WIDTH, _SCALES = 128, 4, 3


class SkipNet(nn.Module):
    """(1, inputs, *spatial) to (1, outputs, *spatial), between 0 and 1."""

    def __init__(self, inputs: int, outputs: int, dimensions: int, random: Random) -> None:
        super().__init__()
        wide, point = (3,) * dimensions, (1,) * dimensions
        widths = [inputs] + [_WIDTH] * (_SCALES - 1)
        self.skips = nn.ModuleList(Block(width, _SKIP_WIDTH, point, random) for width in widths)
        self.down = nn.ModuleList(
            nn.Sequential(Block(width, _WIDTH, wide, random, 2), Block(_WIDTH, _WIDTH, wide, random))
            for width in widths
        )
        self.up = nn.ModuleList(
            nn.Sequential(Block(_WIDTH + _SKIP_WIDTH, _WIDTH, wide, random), Block(_WIDTH, _WIDTH, point, random))
            for _ in widths
        )
        self.last = Convolution(_WIDTH, outputs, point, random)

    def forward(self, x: Tensor) -> Tensor:
        x, skipped = fast_layout(x), []
        for skip, down in zip(self.skips, self.down, strict=True):
            skipped.append(skip(x))
            x = down(x)
        for up, beside in zip(self.up, reversed(skipped), strict=True):
            x = up(torch.cat([beside, resize(x, beside.shape[2:])], 1))
        return self.last(x).sigmoid()

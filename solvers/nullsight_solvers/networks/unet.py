"""A small U-Net that does its work at half resolution, where a convolution costs a quarter."""

import torch
from torch import Tensor, nn

from nullsight_solvers.grids import fast_layout, resize
from nullsight_solvers.networks.layers import Block, Convolution
from nullsight_solvers.randomness import Random

# Twice the width gains a tenth of a decibel, in two and a half times the time.
_WIDTH, _HEAD_WIDTH, _SCALES = 16, 8, 3


class SmallUNet(nn.Module):
    """(1, inputs, *spatial) to (1, outputs, *spatial), starting as zero.

    The head upsamples linearly: a pixel shuffle would learn a checkerboard that a blur cannot see.
    """

    def __init__(self, inputs: int, outputs: int, dimensions: int, random: Random) -> None:
        super().__init__()
        wide, point = (3,) * dimensions, (1,) * dimensions
        self.down = nn.ModuleList(
            nn.Sequential(
                Block(_WIDTH if scale else inputs, _WIDTH, wide, random, 2),
                Block(_WIDTH, _WIDTH, wide, random),
            )
            for scale in range(_SCALES)
        )
        self.up = nn.ModuleList(Block(_WIDTH, _WIDTH, wide, random) for _ in range(_SCALES - 1))
        self.thin = Convolution(_WIDTH, _HEAD_WIDTH, point, random)
        self.fine = Convolution(inputs, _HEAD_WIDTH, wide, random)
        self.last = Convolution(_HEAD_WIDTH, outputs, point, random)
        nn.init.zeros_(self.last.weight)

    def forward(self, image: Tensor) -> Tensor:
        x = image = fast_layout(image)
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for up, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            x = up(skip + resize(x, skip.shape[2:]))
        x = resize(self.thin(x), image.shape[2:]) + self.fine(image)
        return self.last(torch.nn.functional.leaky_relu(x, 0.2, inplace=True))

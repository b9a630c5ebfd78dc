"""Layers that take their device and their first weights from the job, never from torch's global state."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nullsight_solvers.grids import CONVOLUTIONS, fast_layout, mirror, total
from nullsight_solvers.randomness import Random


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: tuple[int, ...], random: Random, stride: int = 1) -> None:
        super().__init__()
        bound = (inputs * torch.Size(size).numel()) ** -0.5
        self.weight = nn.Parameter(fast_layout((2 * random.uniform(outputs, inputs, *size) - 1) * bound))
        self.bias = nn.Parameter(torch.zeros(outputs, device=random.device))
        self.stride, self.padding = stride, tuple(side // 2 for side in size)

    def forward(self, x: Tensor) -> Tensor:
        return CONVOLUTIONS[x.ndim - 3](x, self.weight, self.bias, self.stride, self.padding)


class Block(Convolution):
    """A convolution, normalised over space, and a leaky ReLU."""

    def __init__(self, inputs: int, outputs: int, size: tuple[int, ...], random: Random, stride: int = 1) -> None:
        super().__init__(inputs, outputs, size, random, stride)
        self.gain = nn.Parameter(torch.ones(outputs, device=random.device))

    def forward(self, x: Tensor) -> Tensor:
        x = CONVOLUTIONS[x.ndim - 3](x, self.weight, None, self.stride, self.padding)
        if x[0, 0].numel() > 1:
            x = functional.batch_norm(x, None, None, self.gain, self.bias, training=True)
        return functional.leaky_relu(x, 0.2, inplace=True)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, random: Random) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * random.uniform(outputs, inputs) - 1) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs, device=random.device))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


def box_mean(x: Tensor, side: int) -> Tensor:
    """The mean over a box about each pixel of (item, channel, *spatial), with reflected edges."""
    x = mirror(x, [(side // 2, side // 2)] * (x.ndim - 2))
    for axis in range(2, x.ndim):
        x = total(x.narrow(axis, tap, x.shape[axis] - side + 1) for tap in range(side)) / side
    return x

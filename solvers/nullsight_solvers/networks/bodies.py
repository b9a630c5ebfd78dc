"""What does the learning in a trained network. Each starts as zero."""

from math import prod

from torch import Tensor, nn
from torch.nn import functional

from nullsight_solvers.grids import Shape, fast_layout
from nullsight_solvers.networks.layers import Convolution, Linear
from nullsight_solvers.randomness import Random


class _Residual(nn.Module):
    def __init__(self, width: int, size: Shape, random: Random) -> None:
        super().__init__()
        self.first, self.second = (Convolution(width, width, size, random) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)


class UNet(nn.Module):
    """At a half and a quarter of the resolution, where a convolution costs a fraction.

    It also returns its last features, which the next U-Net of an unrolled network carries on from.
    """

    def __init__(self, inputs: int, outputs: int, dimensions: int, width: int, random: Random) -> None:
        super().__init__()
        size = (3,) * dimensions
        self.entry = Convolution(inputs, width, (5,) * dimensions, random, 2)
        self.before = _Residual(width, size, random)
        self.down = nn.Sequential(Convolution(width, 2 * width, size, random, 2), _Residual(2 * width, size, random))
        self.up = Convolution(2 * width, width, (1,) * dimensions, random)
        self.after = _Residual(width, size, random)
        self.last = Convolution(width, outputs * 2**dimensions, size, random)
        nn.init.zeros_(self.last.weight)

    def forward(self, x: Tensor, carried: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        features = self.before(self.entry(fast_layout(x)) + carried)
        features = self.after(features + functional.interpolate(self.up(self.down(features)), features.shape[2:]))
        return _shuffle(self.last(features), x.shape[2:]), features


class Perceptron(nn.Module):
    """Three hidden layers, for signals of one size."""

    def __init__(self, channels: int, shape: Shape, width: int, random: Random) -> None:
        super().__init__()
        self.entry = Linear(channels * prod(shape), width, random)
        self.hidden = nn.ModuleList(Linear(width, width, random) for _ in range(2))
        self.last = Linear(width, channels * prod(shape), random)
        nn.init.zeros_(self.last.weight)

    def forward(self, x: Tensor) -> Tensor:
        features = self.entry(x.flatten(1)).relu_()
        for layer in self.hidden:
            features = features + layer(features).relu_()
        return self.last(features).view_as(x)


def _shuffle(x: Tensor, shape: Shape) -> Tensor:
    """Spread each pixel's channels over a block of side two, and crop to `shape`."""
    count = len(shape)
    order = [axis for each in range(count) for axis in (2 + count + each, 2 + each)]
    blocks = x.unflatten(1, (-1, *[2] * count)).permute(0, 1, *order)
    return blocks.reshape(len(x), -1, *(2 * size for size in x.shape[2:]))[:, :, *map(slice, shape)]

"""The time of the original deep image prior (Ulyanov, Vedaldi and Lempitsky 2018). It gives no PSNR.

The network is the paper's hourglass: five scales of 128 channels, with skips of four. A whole fit
is slow and its steps all cost the same, so a few steps are timed and scaled up.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from benchmarks.cases import Case
from benchmarks.peers.common import mask_of
from benchmarks.timing import Attempt, Stopwatch

_SCALES, _WIDTH, _SKIP, _INPUTS = 5, 128, 4, 32
_STEPS, _TIMED = 1000, 20


def _layer(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, padding_mode="reflect")
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True))


class _Hourglass(nn.Module):
    def __init__(self, inputs: int, scales: int) -> None:
        super().__init__()
        inner = _Hourglass(_WIDTH, scales - 1) if scales > 1 else nn.Identity()
        self.skip = _layer(inputs, _SKIP, 1)
        self.down = nn.Sequential(_layer(inputs, _WIDTH, 3, stride=2), _layer(_WIDTH, _WIDTH, 3), inner)
        self.up = nn.Sequential(
            nn.BatchNorm2d(_WIDTH + _SKIP), _layer(_WIDTH + _SKIP, _WIDTH, 3), _layer(_WIDTH, _WIDTH, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        coarse = nn.functional.interpolate(self.down(x), x.shape[2:], mode="bilinear")
        return self.up(torch.cat([self.skip(x), coarse], 1))


def attempts(case: Case) -> Iterator[Attempt]:
    y, mask = torch.tensor(case.measurement), torch.tensor(mask_of(case))
    network = nn.Sequential(_Hourglass(_INPUTS, _SCALES), nn.Conv2d(_WIDTH, 1, 1), nn.Sigmoid())
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    # Five halvings must leave two pixels to reflect.
    code = 0.1 * torch.rand(1, _INPUTS, *(max(side, 2 ** (_SCALES + 1)) for side in y.shape))

    def step() -> None:
        optimiser.zero_grad()
        x = network(code + 0.03 * torch.randn_like(code))[0, 0, : y.shape[0], : y.shape[1]]
        (mask * (x - y)).square().mean().backward()
        optimiser.step()

    step()  # the first step's set-up must not be multiplied
    with Stopwatch() as watch:
        for _ in range(_TIMED):
            step()
    scale = _STEPS / _TIMED
    yield Attempt(None, scale * watch.cpu, scale * watch.wall, {"steps": _STEPS, "timed_steps": _TIMED})

"""The level of white noise, from the measurement alone."""

from math import ceil, prod
from typing import NamedTuple

import torch
from torch import Tensor

from nullsight_solvers.grids import cosine_basis, frequencies, long_axes, patches, rfft, taper, total

# Observed samples wanted in a block: fewer cannot tell texture from noise, more rarely find a flat spot.
_BLOCK_SAMPLES = 32
_MOST_BLOCKS = 3000
# The share of a block's dimensions that measures its texture. The rest measures its noise.
_TEXTURE_SHARE = 0.4
# The quietest blocks that are pooled: fewer let in less texture, more give a steadier figure.
_QUIET_SHARE = 0.1
_FEWEST_QUIET = 16
# Noise has as much energy at low frequencies as at high; edges have this many times more.
_EDGE_RATIO = 2.0


class Blocks(NamedTuple):
    """A value for each of a sample of small blocks."""

    channel: Tensor
    level: Tensor
    texture: Tensor
    """The mean energy at low frequencies."""
    noise: Tensor
    """The mean energy at high frequencies."""
    freedom: Tensor
    """The number of high frequencies."""


def noise_in_picture(blocks: Blocks) -> float:
    """The high-frequency energy of the blocks with the least low-frequency energy.

    White noise makes the two independent, so choosing by one does not bias the other (Ponomarenko et al.
    2007). Here each block's cosines are made orthogonal on its own observed samples, which allows holes.
    """
    texture, noise, freedom = blocks.texture, blocks.noise, blocks.freedom
    # Saturated or padded areas have no noise at all, and say nothing of the rest.
    varies = texture + noise > 1e-14
    if not varies.any():
        return 0.0
    texture, noise, freedom = texture[varies], noise[varies], freedom[varies]
    quiet = texture.argsort(stable=True)[: max(_FEWEST_QUIET, int(_QUIET_SHARE * len(texture)))]
    variance = (noise * freedom)[quiet].sum() / freedom[quiet].sum()
    if 2 * varies.sum() < len(varies) and texture[quiet].mean() > _EDGE_RATIO * variance:
        return 0.0  # a drawing: mostly flat but for its edges
    return float(variance.sqrt())


def noise_past_blur(y: Tensor, observed: Tensor) -> float:
    """The level at the highest frequencies, which a blur has all but emptied of signal."""
    shape = tuple(y.shape[1:])
    window = taper(shape, y.device) * observed
    power = rfft(y * window, shape).abs().square().sum(0) / window.square().sum()
    height = total(line.abs() for line in frequencies(shape, y.device)).flatten()
    return float(power.flatten()[height >= 0.75 * height.max()].mean().sqrt())


def noise_in_k_space(y: Tensor, observed: Tensor) -> float:
    """The level of the outermost twentieth of the samples: an upper bound, as some signal is left there."""
    radius = k_space_radius(y).expand_as(y)[observed > 0]
    outermost = radius.topk(ceil(len(radius) / 20)).indices
    return float(y[observed > 0][outermost].square().mean().sqrt())


def k_space_radius(y: Tensor) -> Tensor:
    lines = frequencies(tuple(y.shape[1:]), y.device, half=False)
    return torch.fft.fftshift(total(line**2 for line in lines).sqrt())


def measure_blocks(y: Tensor, observed: Tensor) -> Blocks:
    density = float(observed.mean())
    shape = _block_shape(tuple(y.shape[1:]), max(2 * _BLOCK_SAMPLES, _BLOCK_SAMPLES / density))
    spacing = (y.numel() / _MOST_BLOCKS) ** (1 / long_axes(shape))
    steps = tuple(max(size // 2, ceil(spacing)) for size in shape)
    values, mask = (patches(x, shape, steps).reshape(-1, prod(shape)).double() for x in (y, observed))
    order = max(2, round(_TEXTURE_SHARE * density * prod(shape)))
    usable = mask.sum(1) >= 1.5 * order
    values, mask = values[usable], mask[usable]
    basis = cosine_basis(shape, y.device, order).flatten(1)
    count = mask.sum(1)
    level = (values * mask).sum(1) / count
    values = mask * (values - level[:, None])
    gram = (mask @ (basis[:, None] * basis).flatten(0, 1).T).view(-1, len(basis), len(basis))
    gram.diagonal(dim1=1, dim2=2).add_(1e-12)
    factor = torch.linalg.cholesky_ex(gram).L
    low = torch.linalg.solve_triangular(factor, (values @ basis.T)[..., None], upper=False).square().sum((1, 2))
    high = (values.square().sum(1) - low).clamp_min(0)
    channel = torch.arange(len(y), device=y.device).repeat_interleave(len(usable) // len(y))[usable]
    return Blocks(channel, level, low / (order - 1), high / (count - order), count - order)


def _block_shape(shape: tuple[int, ...], samples: float) -> tuple[int, ...]:
    """The smallest near-cube with so many samples that fits."""
    side = 1
    while side < max(shape) and prod(min(side, size) for size in shape) < 0.95 * samples:
        side += 1
    return tuple(min(side, size) for size in shape)

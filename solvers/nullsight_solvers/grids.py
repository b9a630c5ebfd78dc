"""Small tools for tensors of shape (channel, *spatial), in one to three spatial dimensions."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Shape: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]

HOST = torch.device("cpu")
CONVOLUTIONS = (functional.conv1d, functional.conv2d, functional.conv3d)


def last_axes(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


def long_axes(shape: Sequence[int]) -> int:
    """How many dimensions a grid really has: a single row is a signal, whatever its axes."""
    return max(sum(size > 1 for size in shape), 1)


def rfft(x: Tensor, shape: Shape) -> Tensor:
    return torch.fft.rfftn(x, shape, last_axes(len(shape)))


def irfft(spectrum: Tensor, shape: Shape) -> Tensor:
    return torch.fft.irfftn(spectrum, shape, last_axes(len(shape)))


def filtered(x: Tensor, gain: Tensor) -> Tensor:
    """x with each frequency of its `rfft` multiplied by `gain`, whose axes are the spatial ones."""
    shape = tuple(x.shape[-gain.ndim :])
    return irfft(rfft(x, shape) * gain, shape)


def frequencies(shape: Shape, device: torch.device, *, half: bool = True) -> list[Tensor]:
    """Cycles per pixel along each axis, to broadcast against `rfft`, or without `half` against a full FFT."""
    lines = [torch.fft.fftfreq(size, device=device) for size in shape]
    if half:
        lines[-1] = torch.fft.rfftfreq(shape[-1], device=device)
    return [line.view(-1, *[1] * (len(shape) - 1 - axis)) for axis, line in enumerate(lines)]


def total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, terms)


def outer(lines: Iterable[Tensor]) -> Tensor:
    return reduce(lambda grid, line: grid[..., None] * line, lines)


def taper(shape: Shape, device: torch.device) -> Tensor:
    """A Hann window, which keeps the frame's edges out of a spectrum."""
    return outer(torch.hann_window(size + 2, periodic=False, device=device)[1:-1] for size in shape)


def laplacian(shape: Shape, device: torch.device) -> Tensor:
    """The spectrum of DᵀD, for periodic forward differences D."""
    return total(4 * torch.sin(torch.pi * line) ** 2 for line in frequencies(shape, device))


def mirror(x: Tensor, widths: Iterable[tuple[int, int]]) -> Tensor:
    """Extend the last axes by reflection. Unlike `pad`, any width is allowed."""
    for axis, (before, after) in enumerate(reversed(list(widths)), 1):
        if before or after:
            size = x.shape[-axis]
            index = torch.arange(-before, size + after, device=x.device) % (2 * size)
            index = torch.minimum(index, 2 * size - 1 - index)
            ends = [x.index_select(-axis, part) for part in (index[:before], index[before + size :])]
            x = torch.cat([ends[0], x, ends[1]], -axis)
    return x


def smooth(x: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of (channel, *spatial), with reflected edges."""
    reach = int(3 * sigma + 0.5)
    taps = torch.exp(-0.5 * (torch.arange(-reach, reach + 1, device="cpu") / sigma) ** 2)
    weights = (taps / taps.sum()).tolist()
    for axis in range(1, x.ndim):
        wide = mirror(x, [(reach, reach)] + [(0, 0)] * (x.ndim - 1 - axis))
        x = torch.zeros_like(x)
        for offset, weight in enumerate(weights):
            x.add_(wide.narrow(axis, offset, x.shape[axis]), alpha=weight)
    return x


def cosine_basis(shape: Shape, device: torch.device, count: int) -> Tensor:
    """The `count` lowest frequencies of a patch's orthonormal DCT, as (frequency, *shape) in float64."""
    indices = [torch.arange(size, device=device, dtype=torch.float64) for size in shape]
    heights = torch.meshgrid(*((index / len(index)) ** 2 for index in indices), indexing="ij")
    lowest = total(heights).flatten().argsort(stable=True)[:count]
    orders = [line.flatten()[lowest] for line in torch.meshgrid(*indices, indexing="ij")]
    basis = indices[0].new_ones(1)
    for axis, (index, order) in enumerate(zip(indices, orders, strict=True)):
        lines = torch.cos(torch.pi * order[:, None] * (index + 0.5) / len(index))
        basis = basis[..., None] * (lines / lines.norm(dim=1, keepdim=True)).view(-1, *[1] * axis, len(index))
    return basis


def patches(x: Tensor, shape: Shape, steps: Shape) -> Tensor:
    """A view of (channel, *spatial) as (channel, *positions, *shape)."""
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True), 1):
        x = x.unfold(axis, size, step)
    return x


def resize(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Linear interpolation of (batch, channel, *spatial)."""
    return functional.interpolate(x, list(shape), mode=("linear", "bilinear", "trilinear")[len(shape) - 1])


def fast_layout(x: Tensor) -> Tensor:
    """(batch, channel, *spatial) stored with its channels last, which convolutions are quickest on."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.to(memory_format=layouts[x.ndim]) if x.ndim in layouts else x


def lattice_shift(turn: int, period: Shape) -> Shape:
    """A different offset at each turn. Irrational steps spread them evenly, with no random numbers."""
    return tuple(int(turn * step % 1 * size) for size, step in zip(period, (0.7549, 0.5698, 0.4142), strict=False))

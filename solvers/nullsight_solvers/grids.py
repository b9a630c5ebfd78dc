"""Small tools for tensors of shape (..., channel, *spatial), in one to three spatial dimensions."""

from collections.abc import Iterable
from functools import reduce
from typing import TypeAlias

import torch
from torch import Tensor

Shape: TypeAlias = tuple[int, ...]
Region: TypeAlias = tuple[slice, ...]


def last_axes(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


def rfft(x: Tensor, shape: Shape) -> Tensor:
    return torch.fft.rfftn(x, shape, last_axes(len(shape)))


def irfft(spectrum: Tensor, shape: Shape) -> Tensor:
    return torch.fft.irfftn(spectrum, shape, last_axes(len(shape)))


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
    orders = torch.unravel_index(total(heights).flatten().argsort(stable=True)[:count], shape)
    basis = indices[0].new_ones(1)
    for axis, (index, order) in enumerate(zip(indices, orders, strict=True)):
        lines = torch.cos(torch.pi * order[:, None].double() * (index + 0.5) / len(index))
        basis = basis[..., None] * (lines / lines.norm(dim=1, keepdim=True)).view(-1, *[1] * axis, len(index))
    return basis


def patches(x: Tensor, shape: Shape, steps: Shape) -> Tensor:
    """A view of (channel, *spatial) as (channel, *positions, *shape)."""
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True), 1):
        x = x.unfold(axis, size, step)
    return x

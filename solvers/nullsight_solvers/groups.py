"""Groups of similar patches: finding them, and moving between an image and its groups.

A patch is named by the flat index of its first pixel on the grid of `_positions`.
"""

from math import ceil, prod

import torch
from torch import Tensor

from nullsight_solvers.grids import Shape, long_axes, patches

# Reference patches share a search window in tiles of about so many, which makes the search a matrix product.
_TILE = 36
# Distances worked out at once: few enough to stay in a processor's cache, or to fill a GPU.
_BATCH = {"cpu": 2**19, "cuda": 2**26}


def unfold(x: Tensor, patch: Shape) -> Tensor:
    """(channel, *spatial) as (position, pixel), where a row has the pixels of every channel.

    Only the patches' first columns are copied. The next ones follow in memory, so the rows overlap and stay in cache.
    """
    columns = patches(x, patch[:-1], (1,) * (len(patch) - 1)).movedim(0, len(patch))
    height = len(x) * prod(patch[:-1])
    return columns.flatten().unfold(0, height * patch[-1], height)


def fold(rows: Tensor, patch: Shape, shape: Shape) -> Tensor:
    """The adjoint of `unfold`."""
    taps = rows.unflatten(1, (patch[-1], -1)).unbind(1)
    columns = _overlap_add(taps, 0).view(*_positions(shape, patch), -1, *patch[:-1])
    x = columns.movedim(len(patch), 0)
    for axis in range(1, len(patch)):
        x = _overlap_add(x.unbind(len(patch) + 1), axis)
    return x


def _overlap_add(taps: tuple[Tensor, ...], axis: int) -> Tensor:
    """The sum of the taps, each one step further along the axis than the last."""
    shape, length = list(taps[0].shape), taps[0].shape[axis]
    shape[axis] += len(taps) - 1
    x = taps[0].new_zeros(shape)
    for offset, tap in enumerate(taps):
        x.narrow(axis, offset, length).add_(tap)
    return x


def _positions(shape: Shape, patch: Shape) -> Shape:
    """The grid that names patches. Those that run off the end of its last axis are never used."""
    return (*(size - side + 1 for size, side in zip(shape[:-1], patch[:-1], strict=True)), shape[-1])


def _nearest(distances: Tensor, count: int) -> Tensor:
    """In any order. On a processor, NumPy's selection is over twice as quick as torch's."""
    if distances.device.type != "cpu":
        return distances.topk(count, largest=False, sorted=False).indices
    return torch.from_numpy(distances.numpy().argpartition(count - 1)[..., :count])


def match(guide: Tensor, patch: Shape, stride: int, shift: Shape, radius: int, count: int) -> Tensor:
    """For each reference patch on a shifted lattice, itself and its nearest: (group, member)."""
    positions = [size - side + 1 for size, side in zip(guide.shape[1:], patch, strict=True)]
    tile = round(_TILE ** (1 / long_axes(positions)))
    references = candidates = torch.zeros(1, 1, dtype=torch.long, device=guide.device)
    for size, length, side, offset in zip(positions, _positions(guide.shape[1:], patch), patch, shift, strict=True):
        own, near = _tiles(size, min(stride, side), offset, radius, tile, guide.device)
        references, candidates = _extend(references, own, length), _extend(candidates, near, length)
    rows = unfold(guide, patch)
    energies = unfold(guide.square().sum(0, keepdim=True), patch).sum(1)
    count = min(count, candidates.shape[1])
    batch = ceil(_BATCH.get(guide.device.type, 2**26) / (references.shape[1] * candidates.shape[1]))
    groups = []
    for own, near in zip(references.split(batch), candidates.split(batch), strict=True):
        others = rows.index_select(0, near.flatten()).view(*near.shape, -1)
        distances = torch.baddbmm(energies[near][:, None], rows[own], others.mT, alpha=-2)
        # Ties in a flat area could leave a reference out of its own group, and its pixels out of every group.
        distances.scatter_(2, torch.searchsorted(near, own)[..., None], -torch.inf)
        groups.append(near.gather(1, _nearest(distances, count).flatten(1)).view(-1, count))
    return torch.cat(groups)


def _tiles(size: int, stride: int, offset: int, radius: int, tile: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Along one axis: each tile's references, and its search window."""
    needed = ceil((size - 1 + offset % stride) / stride) + 1
    tiles = ceil(needed / tile)
    tile = ceil(needed / tiles)
    own = (torch.arange(tiles * tile, device=device) * stride - offset % stride).clamp(0, size - 1).view(tiles, tile)
    width = min((tile - 1) * stride + 2 * radius + 1, size)
    return own, (own[:, :1] - radius).clamp(0, size - width) + torch.arange(width, device=device)


def _extend(flat: Tensor, line: Tensor, size: int) -> Tensor:
    """Add an axis to flat indices of shape (tile, member)."""
    return (flat[:, None, :, None] * size + line[None, :, None, :]).flatten(2).flatten(0, 1)

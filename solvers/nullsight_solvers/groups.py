"""Groups of similar patches: finding them, and moving between an image and its groups.

A patch is named by the flat index of its first pixel among all the positions where a patch fits.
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
    """(channel, *spatial) as (position, pixel), where a row has the pixels of every channel."""
    return patches(x, patch, (1,) * len(patch)).movedim(0, len(patch)).reshape(-1, len(x) * prod(patch))


def fold(rows: Tensor, patch: Shape, shape: Shape) -> Tensor:
    """The adjoint of `unfold`."""
    positions = [size - side + 1 for size, side in zip(shape, patch, strict=True)]
    x = rows.view(*positions, -1, *patch).movedim(len(patch), 0)
    for axis in range(1, len(patch) + 1):
        taps = x.unbind(len(patch) + 1)
        x = x.new_zeros(*taps[0].shape[:axis], shape[axis - 1], *taps[0].shape[axis + 1 :])
        for tap, plane in enumerate(taps):
            x.narrow(axis, tap, positions[axis - 1]).add_(plane)
    return x


def match(guide: Tensor, patch: Shape, stride: int, shift: Shape, radius: int, count: int) -> Tensor:
    """For each reference patch on a shifted lattice, itself and then its nearest: (group, member)."""
    positions = [size - side + 1 for size, side in zip(guide.shape[1:], patch, strict=True)]
    tile = round(_TILE ** (1 / long_axes(positions)))
    references = candidates = torch.zeros(1, 1, dtype=torch.long, device=guide.device)
    for size, side, offset in zip(positions, patch, shift, strict=True):
        own, near = _tiles(size, min(stride, side), offset, radius, tile, guide.device)
        references, candidates = _extend(references, own, size), _extend(candidates, near, size)
    rows = unfold(guide, patch)
    energies = rows.square().sum(1)
    count = min(count, candidates.shape[1])
    batch = ceil(_BATCH.get(guide.device.type, 2**26) / (references.shape[1] * candidates.shape[1]))
    groups = []
    for own, near in zip(references.split(batch), candidates.split(batch), strict=True):
        others = rows.index_select(0, near.flatten()).view(*near.shape, -1)
        distances = torch.baddbmm(energies[near][:, None], rows[own], others.mT, alpha=-2)
        # Ties in a flat area could leave a reference out of its own group, and its pixels out of every group.
        distances.scatter_(2, torch.searchsorted(near, own)[..., None], -torch.inf)
        nearest = distances.topk(count, largest=False).indices
        groups.append(near.gather(1, nearest.flatten(1)).view(-1, count))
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

"""Denoisers for plug-and-play. This one needs no training: it learns from the image that it is cleaning."""

from itertools import cycle
from math import prod
from typing import Protocol

import torch
from torch import Tensor

from nullsight_core.schemas import Effort
from nullsight_solvers.grids import Shape, lattice_shift, long_axes
from nullsight_solvers.groups import fold, match, unfold
from nullsight_solvers.randomness import Random

# By the number of spatial axes: for one channel, and for several.
_PATCH_SIDE = {1: (12, 12), 2: (7, 5), 3: (4, 3)}
# How far from its reference a similar patch is looked for, by the number of spatial axes.
_RADIUS = {1: 200, 2: 8, 3: 3}
# The guide's own error grows with its contrast, so this share of a group's variance is added in every direction.
_FLOOR = 0.01
_CALLS_PER_SEARCH = 2
# A wider search finds repeated structure, and under noise also false matches.
_FAR = 2.5
# The added noise over the denoiser's level: more explores further, and needs a longer average.
_SHAKE = 0.4
# Channels that share one covariance. Its cost grows as the cube.
_JOINT_CHANNELS = 4
# Values worked on at once: few enough to stay in a processor's cache, or to fill a GPU.
_BATCH = {"cpu": 2**18, "cuda": 2**26}


class Denoiser(Protocol):
    def __call__(self, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
        """Remove white noise of deviation `level` from (channel, *spatial). `guide` is the last clean estimate."""


class GroupWiener:
    """Similar patches are draws from one Gaussian, whose covariance the guide gives; apply its Wiener filter.

    This is the second step of NL-Bayes (Lebrun, Buades and Morel 2013), with the lattice of reference patches
    moved at each search so that successive estimates err differently and their average gains.
    """

    def __init__(self, patch: Shape, members: int, stride: int, reach: float, across: bool) -> None:
        """With `across`, the filter mixes a group's members (NL-Ridge) and not each member's pixels."""
        self.patch, self.members, self.stride, self.across = patch, members, stride, across
        self.reach, self.calls = reach, 0

    def __call__(self, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
        search, since = divmod(self.calls, _CALLS_PER_SEARCH)
        self.calls += 1
        if since == 0:
            # The guide alone has lost faint structure, and the noisy image alone would match noise to noise.
            self._search(guide.lerp(noisy, 0.5), search)
        pairs = zip(noisy.split(_JOINT_CHANNELS), guide.split(_JOINT_CHANNELS), strict=True)
        return noisy - torch.cat([self._noise(*pair, level) for pair in pairs]) / self.overlap

    def _search(self, guide: Tensor, search: int) -> None:
        shift = lattice_shift(search, (self.stride,) * len(self.patch))
        radius = round(self.reach * _RADIUS[long_axes(guide.shape[1:])])
        self.groups = match(guide, self.patch, self.stride, shift, radius, self.members)
        members = self.groups.flatten()
        uses = guide.new_zeros(len(unfold(guide[:1], self.patch))).index_add_(0, members, guide.new_ones(len(members)))
        self.overlap = fold(uses[:, None].expand(-1, prod(self.patch)), self.patch, guide.shape[1:])

    def _noise(self, noisy: Tensor, guide: Tensor, level: float) -> Tensor:
        """The sum, over all groups, of what their filters remove."""
        noisy_rows, guide_rows = unfold(noisy, self.patch), unfold(guide, self.patch)
        removed = noisy.new_zeros(noisy_rows.shape)
        batch = _BATCH.get(noisy.device.type, _BATCH["cuda"]) // (self.groups.shape[1] * removed.shape[1])
        for groups in self.groups.split(max(batch, 1)):
            members = groups.flatten()
            pair = (rows.index_select(0, members).view(*groups.shape, -1) for rows in (noisy_rows, guide_rows))
            removed.index_add_(0, members, _wiener_residual(next(pair), next(pair), level, self.across).flatten(0, 1))
        return fold(removed, self.patch, noisy.shape[1:])


class Alternating:
    """One denoiser after another, so that the guide of each is not an echo of its own errors."""

    def __init__(self, *denoisers: Denoiser) -> None:
        self.turns = cycle(denoiser for denoiser in denoisers for _ in range(_CALLS_PER_SEARCH))

    def __call__(self, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
        return next(self.turns)(noisy, level, guide)


class Shaken:
    """With fresh noise at each call, the loop wanders among the likely images, and its average nears their mean."""

    def __init__(self, denoiser: Denoiser, random: Random) -> None:
        self.denoiser, self.random = denoiser, random

    def __call__(self, noisy: Tensor, level: float, guide: Tensor) -> Tensor:
        noisy = noisy.add(self.random.normal(*noisy.shape), alpha=_SHAKE * level)
        return self.denoiser(noisy, level * (1 + _SHAKE**2) ** 0.5, guide)


def patch_side(shape: Shape) -> int:
    """For a signal of shape (channel, *spatial)."""
    return _PATCH_SIDE[long_axes(shape[1:])][shape[0] > 1]


def self_taught(shape: Shape, effort: Effort, side: int, random: Random) -> dict[str, Denoiser]:
    """The denoisers to try on a signal of shape (channel, *spatial). Each suits other pictures."""
    has_channels = shape[0] > 1

    def wiener(length: int, members: int, stride: int, reach: float = 1, across: bool = False) -> GroupWiener:
        patch = tuple(min(length, (size + 1) // 2) for size in shape[1:])
        return GroupWiener(patch, members, max(stride, 1), reach, across)

    # A larger group estimates a larger covariance, from patches that are less alike.
    members, stride = 64 if has_channels else 32, min(side, 5)
    if effort == "fast":
        return {"groups": wiener(side, members * 3 // 4, side - 1 + has_channels)}
    if effort == "balanced":
        return {"groups": wiener(side, members, stride)}
    small, large = max(side - 2, 2), side + 2
    sizes = ((small, stride - 1), (large, stride + 1), (side, stride))
    return {
        "groups": wiener(side, members, stride - 1),
        "scales": Alternating(*(wiener(length, members, step, _FAR) for length, step in sizes)),
        "shaken": Shaken(wiener(small + has_channels, members, stride - 2), random),
        "ridge": wiener(side, 32, stride - 1, across=True),
    }


def _wiener_residual(noisy: Tensor, guide: Tensor, level: float, across: bool) -> Tensor:
    """σ²(C + (σ² + floor)·I)⁻¹ times each centred patch, for groups of shape (group, member, pixel)."""
    noisy -= noisy.mean(1, keepdim=True)
    guide -= guide.mean(1, keepdim=True)
    if across:
        return _filter(noisy.mT, guide.mT, level).mT
    return _filter(noisy, guide, level)


def _filter(noisy: Tensor, guide: Tensor, level: float) -> Tensor:
    members, pixels = guide.shape[1:]
    # By the Woodbury identity, only the smaller of the two Gram matrices need be inverted.
    gram = guide @ guide.mT if members < pixels else guide.mT @ guide
    diagonal, variance = gram.diagonal(dim1=1, dim2=2), members * level**2
    ridge = diagonal.sum(1, keepdim=True).mul_(_FLOOR / pixels).add_(variance)
    diagonal += ridge
    # Unlike the ready-made inverses, these two check nothing, and so never make a GPU wait.
    factor = torch.linalg.cholesky_ex(gram).L
    identity = torch.eye(factor.shape[1], device=factor.device).expand_as(factor)
    root = torch.linalg.solve_triangular(factor.mT, identity, upper=True, left=False).mT  # MKL's quickest form
    if members >= pixels:
        return (noisy @ root.mT @ root).mul_(variance)
    whitened = root @ guide
    return noisy.baddbmm_(noisy @ whitened.mT, whitened, alpha=-1).mul_(variance / ridge[..., None])

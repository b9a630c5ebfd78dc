"""Dictionaries as networks: measurements in, the signal that their sparse codes give out.

The codes are held fixed in the gradient, so training is alternating minimisation (equation 3 of "Where prior
learning can and can't work in unsupervised inverse problems").
"""

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor, nn

from nullsight_core.schemas.models import Architecture
from nullsight_solvers import atoms as convolutional
from nullsight_solvers.batches import Batch
from nullsight_solvers.coding import lasso, spectral_bound
from nullsight_solvers.grids import CONVOLUTIONS, Shape, last_axes, smooth
from nullsight_solvers.operators.sampling import Sampling
from nullsight_solvers.randomness import Random

# Small atoms cannot carry what is smoother than this, in pixels.
_BASE_SIGMA = 1.5
_VECTOR_STEPS, _FILTER_STEPS = 50, 20
# Patches overlap so many times along each axis: more averages better, and costs in proportion.
_OVERLAP = 3


class Dictionary(nn.Module):
    """Atoms (atom, channel, *shape) that each span a whole signal: min ½‖ADz − y‖² + λ‖z‖₁ (equations 1 and 2)."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__()
        shape = (design.channels, *design.support)
        self.weight = nn.Parameter(random.normal(design.width, *shape) / prod(shape) ** 0.5)

    @property
    def atoms(self) -> Tensor:
        return convolutional.unit_norm(self.weight)

    def code(self, batch: Batch, weight: float, steps: int = _VECTOR_STEPS, start: Tensor | None = None) -> Tensor:
        atoms = self.atoms.detach()
        # One product takes the codes to the measurement, and the operator is not applied again.
        seen = batch.operator.forward(atoms).flatten(1)
        y, observed = batch.y.flatten(1), batch.observed.flatten(1)
        codes = y.new_zeros(len(y), len(atoms)) if start is None else start.clone()
        return lasso(lambda z: (y - z @ seen).mul_(observed) @ seen.T, codes, 1 / spectral_bound(seen), weight, steps)

    def synthesise(self, codes: Tensor) -> Tensor:
        return torch.tensordot(codes, self.atoms, 1)

    def learn(self, batch: Batch, codes: Tensor) -> None:
        """One exact line search on the atoms. Rare ones take longer steps, or they would never move."""
        atoms, usage = self.atoms, codes.square().sum(0)
        residual = batch.y - batch.forward(self.synthesise(codes))
        direction = torch.tensordot(
            (codes / (usage + 0.1 * usage.mean() + 1e-9)).T, batch.operator.adjoint(residual), 1
        )
        change = batch.forward(torch.tensordot(codes, direction, 1))
        self.weight.copy_(atoms + direction * (change * residual).sum() / (change.square().sum() + 1e-12))

    def cut_batch(self, batch: Batch) -> tuple[Batch, Callable[[Tensor], Tensor]]:
        """The pieces that are coded, and what puts their estimates together again."""
        return batch, lambda signals: signals

    def forward(self, batch: Batch, weight: float) -> Tensor:
        pieces, paste = self.cut_batch(batch)
        return paste(self.synthesise(self.code(pieces, weight)))


class Patches(Dictionary):
    """Atoms for overlapping patches, less their means. Under a mask each patch has its own holes (equation 5)."""

    def cut_batch(self, batch: Batch) -> tuple[Batch, Callable[[Tensor], Tensor]]:
        guess, size = batch.first_guess, tuple(self.weight.shape[2:])
        index = _lattice(tuple(guess.shape[2:]), size, guess.device)

        def cut(x: Tensor) -> Tensor:
            return x.flatten(2)[:, :, index].transpose(1, 2).reshape(-1, x.shape[1], *size)

        def paste(patches: Tensor) -> Tensor:
            rows = (patches + means).view(len(guess), len(index), guess.shape[1], -1).transpose(1, 2).flatten(2)
            sums = guess.new_zeros(guess.flatten(2).shape).index_add(2, index.flatten(), rows)
            overlap = torch.zeros_like(sums[0, 0]).index_add_(0, index.flatten(), torch.ones_like(rows[0, 0]))
            return (sums / overlap).view_as(guess)

        patches = cut(guess)
        means = patches.mean(last_axes(len(size)), keepdim=True)
        observed = cut(batch.observed) if isinstance(batch.operator, Sampling) else None
        return Batch.plain(patches - means, observed), paste


class Filters(Dictionary):
    """Convolutional atoms of zero mean, shared by the channels, on a smooth base (equation 6)."""

    def __init__(self, design: Architecture, random: Random) -> None:
        super().__init__(design.model_copy(update={"channels": 1}), random)

    @property
    def atoms(self) -> Tensor:
        return convolutional.unit_norm(self.weight - self.weight.mean(last_axes(self.weight.ndim - 1), keepdim=True))

    def forward(self, batch: Batch, weight: float) -> Tensor:
        atoms, shape = self.atoms[:, 0], batch.first_guess.shape
        fixed, base = atoms.detach(), smooth(batch.first_guess.flatten(0, 1), _BASE_SIGMA)

        def descent(codes: Tensor) -> Tensor:
            image = (base + convolutional.synthesise(fixed, codes)).view(shape)
            return convolutional.analyse(fixed, batch.gradient(image).flatten(0, 1))

        step = 1 / (convolutional.lipschitz(fixed) * batch.operator.norm**2)
        codes = lasso(descent, convolutional.analyse(fixed, 0 * base), step, weight, _FILTER_STEPS)
        flipped = atoms.flip(last_axes(atoms.ndim - 1))[None]
        return (base + CONVOLUTIONS[atoms.ndim - 2](codes.movedim(-1, 1), flipped)[:, 0]).view(shape)


def _lattice(shape: Shape, size: Shape, device: torch.device) -> Tensor:
    """The flat index of each pixel of each patch, as (patch, pixel). The last patch touches the edge."""
    index = torch.zeros(1, 1, dtype=torch.long, device=device)
    for length, side in zip(shape, size, strict=True):
        stride = max(side // _OVERLAP, 1)
        starts = torch.arange(0, length - side + stride, stride, device=device).clamp_max(length - side)
        line = starts[:, None] + torch.arange(side, device=device)
        index = (index[:, None, :, None] * length + line[None, :, None, :]).flatten(2).flatten(0, 1)
    return index

"""A rotation of the channels that gathers the signal in the first few, so that a prior treats them together."""

import torch
from torch import Tensor

from nullsight_solvers.complexes import to_channels, to_complex
from nullsight_solvers.grids import smooth

# The phase of an MR image varies over no fewer pixels than this; a finer map would follow the artefacts.
_PHASE_SIGMA = 4.0


class ChannelBasis:
    """The principal components of a guide's detail, after its smooth phase is taken out if it is complex.

    Both steps are orthogonal at each pixel, so white noise stays white.
    """

    def __init__(self, guide: Tensor, is_complex: bool, rotate: bool = True) -> None:
        self.dimensions = guide.ndim - 1
        self.phase = self.vectors = None
        if is_complex:
            self.phase = torch.exp(1j * to_complex(smooth(guide, _PHASE_SIGMA), self.dimensions).angle())
        if rotate and len(guide) > 1:
            guide = self.forward(guide)
            detail = (guide - smooth(guide, 2.0)).flatten(1)
            self.vectors = torch.linalg.eigh(detail @ detail.T).eigenvectors.flip(1)

    def forward(self, x: Tensor) -> Tensor:
        if self.phase is not None:
            x = to_channels(to_complex(x, self.dimensions) * self.phase.conj(), self.dimensions)
        return x if self.vectors is None else torch.tensordot(self.vectors.T, x, 1)

    def inverse(self, x: Tensor) -> Tensor:
        x = x if self.vectors is None else torch.tensordot(self.vectors, x, 1)
        return x if self.phase is None else to_channels(to_complex(x, self.dimensions) * self.phase, self.dimensions)

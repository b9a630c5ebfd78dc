"""Wavelet sparsity: min ½‖Ax − y‖² + λ‖Wx‖₁, over the detail coefficients of an orthogonal transform W.

By default the norm is averaged over every shift of the image (Coifman and Donoho 1995), and spans the channels.
The paper's preset takes one shift of db3, and each channel alone.
"""

from itertools import product
from math import prod

import pywt
import torch
from torch import Tensor

from nullsight_core.schemas.methods import WaveletOptions
from nullsight_solvers.data import Data
from nullsight_solvers.fitting import Fit
from nullsight_solvers.grids import Shape, frequencies, irfft, long_axes, rfft
from nullsight_solvers.methods.tv import sparse_path
from nullsight_solvers.sparsity import AnalysisSolver, shrinkage
from nullsight_solvers.task import Steps, Task
from nullsight_solvers.tuning import tune

_LEVELS = 3
# With 1, every level has the same threshold. Coarse coefficients are larger, and shrinking them costs more.
_TAPER = 1.4


class Wavelets(AnalysisSolver):
    """On the undecimated transform, a tight frame. The orthogonal one is its coefficients on a lattice."""

    def __init__(self, data: Data, name: str, levels: int, is_invariant: bool) -> None:
        fit = Fit(data, may_pad=is_invariant)
        self.grid = fit.grid
        self.filters, depths = _filter_bank(name, levels, fit.grid, fit.start.device)
        self.conjugates = self.filters.conj().resolve_conj()
        super().__init__(fit, 1.0)
        self.together = (1,) if is_invariant else ()
        dimensions = long_axes(fit.grid)
        self.weights = fit.start.new_zeros(len(depths) + 1, 1, *((1,) * len(fit.grid) if is_invariant else fit.grid))
        for weights, depth in zip(self.weights, depths, strict=False):
            # An orthogonal coefficient is the frame's times `gain`, and one position in gain² has one.
            gain = 2 ** (depth * dimensions / 2)
            weights[:, *[slice(None, None, 2**depth)] * len(fit.grid)] = gain**-_TAPER if is_invariant else gain

    def analyse(self, x: Tensor) -> Tensor:
        return irfft(rfft(x, self.grid) * self.filters, self.grid)

    def adjoint(self, z: Tensor) -> Tensor:
        return self.fit.confine(irfft(rfft(z, self.grid).mul_(self.conjugates).sum(0), self.grid))

    def shrink(self, z: Tensor, threshold: float) -> Tensor:
        return z * shrinkage(z, threshold * self.weights, self.together)


def wavelet(task: Task, options: WaveletOptions) -> Steps:
    is_paper = options.preset == "paper"
    # A smooth wavelet interpolates a picture better, and a short one is better told from aliasing.
    usual = "db3" if is_paper else "sym4" if task.data.is_image else "haar"
    name, levels = options.wavelet or usual, options.levels or _LEVELS
    solver = Wavelets(task.validation.training, name, levels, not is_paper)
    outcome = yield from tune(solver, task, sparse_path(task), options.weight)
    return outcome.noting(wavelet=name, levels=levels)


def _filter_bank(name: str, levels: int, grid: Shape, device: torch.device) -> tuple[Tensor, list[int]]:
    """The spectra of the detail bands and then the coarse one, and each detail band's level."""
    taps = torch.tensor(pywt.Wavelet(name).filter_bank[:2], device=device, dtype=torch.complex64) / 2**0.5
    # These delays put the lattice where PyWavelets' periodic transform has it.
    delays = torch.arange(taps.shape[1], device=device) - taps.shape[1] // 2
    lines = [line for line, size in zip(frequencies(grid, device), grid, strict=True) if size > 1]
    coarse = torch.ones(*grid[:-1], grid[-1] // 2 + 1, dtype=torch.complex64, device=device)
    bands, depths = [], []
    for level in range(levels):
        pairs = [
            (torch.exp(-2j * torch.pi * 2**level * line[..., None] * delays) @ taps.T).unbind(-1) for line in lines
        ]
        coarse, *details = (prod(choice, start=coarse) for choice in product(*pairs))
        bands += details
        depths += [level + 1] * len(details)
    return torch.stack([*bands, coarse])[:, None], depths

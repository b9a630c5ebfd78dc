"""BM3D, told the true noise level."""

from collections.abc import Iterator

import bm3d
import torch

from benchmarks.cases import DENOISE_SIGMA, Case
from benchmarks.timing import Attempt, sweep


def attempts(case: Case) -> Iterator[Attempt]:
    profile = bm3d.BM3DProfile()
    profile.num_threads = torch.get_num_threads()  # it has a pool of its own, and ignores OMP_NUM_THREADS
    return sweep(case, lambda sigma: bm3d.bm3d(case.measurement, sigma, profile), "sigma", [DENOISE_SIGMA])

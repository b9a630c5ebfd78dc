"""SPORCO: masked convolutional dictionary learning of the high-pass image, stopped at its best iteration."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sporco.fft
import torch
from sporco.dictlrn.cbpdndlmd import ConvBPDNMaskDictLearn

from benchmarks.cases import Case
from benchmarks.peers.common import mask_of, smooth_fill
from benchmarks.timing import Attempt, Stopwatch
from nullsight_core.schemas import Array

_ATOMS, _SIDE = 32, 10
_WEIGHTS = (0.02, 0.06)
_ITERATIONS, _SCORED_EVERY = 200, 10
_ALGORITHMS = {"xmethod": "admm", "dmethod": "cns"}


def attempts(case: Case) -> Iterator[Attempt]:
    sporco.fft.pyfftw_threads = torch.get_num_threads()  # by default it takes every core
    mask, low = mask_of(case), smooth_fill(case, 2.0)
    for weight in _WEIGHTS:
        learner, watch = _learner(mask * (case.measurement - low), mask, weight), Stopwatch()
        for done in range(_SCORED_EVERY, _ITERATIONS + 1, _SCORED_EVERY):
            with watch:
                learner.solve()
            psnr = case.psnr(low + learner.reconstruct().squeeze()[:-_SIDE, :-_SIDE])
            setting = {"weight": weight, "iterations": done}
            yield Attempt(psnr, watch.cpu, watch.wall, setting, resumes=done > _SCORED_EVERY)


def _learner(high: Array, mask: Array, weight: float) -> Any:
    # Its convolutions are periodic; an unobserved margin keeps opposite edges apart.
    signal, weights = (np.pad(array, (0, _SIDE)).astype(np.float32)[..., None] for array in (high, mask))
    settings = {
        "MaxMainIter": _SCORED_EVERY,
        "CBPDN": {"AuxVarObj": False, "rho": 0.1 + 20 * weight},
        "CCMOD": {"rho": 1.0, "ZeroMean": True},
    }
    options = ConvBPDNMaskDictLearn.Options(settings, **_ALGORITHMS)
    atoms = np.random.default_rng(0).normal(size=(_SIDE, _SIDE, _ATOMS)).astype(np.float32)
    return ConvBPDNMaskDictLearn(atoms, signal, weight, weights, options, **_ALGORITHMS)

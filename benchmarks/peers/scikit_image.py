"""scikit-image: biharmonic inpainting, Wiener deconvolution and non-local means."""

from collections.abc import Iterator

import numpy as np
from skimage.restoration import denoise_nl_means, inpaint_biharmonic, wiener

from benchmarks.cases import DENOISE_SIGMA, Case
from benchmarks.peers.common import kernel_of, mask_of
from benchmarks.timing import Attempt, Stopwatch, sweep
from nullsight_core.schemas import Array

_MARGIN = 32  # mirrored pixels that keep the Wiener filter's wrap-around out of the frame


def attempts(case: Case) -> Iterator[Attempt]:
    def deconvolve(balance: float) -> Array:
        mirrored = np.pad(case.measurement, _MARGIN, "symmetric")
        return wiener(mirrored, kernel_of(case), balance)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

    def denoise(strength: float) -> Array:
        cutoff = strength * DENOISE_SIGMA
        return denoise_nl_means(case.measurement, patch_size=5, patch_distance=10, h=cutoff, sigma=DENOISE_SIGMA)

    if case.spec.kind == "blur":
        yield from sweep(case, deconvolve, "balance", (0.002, 0.005, 0.015, 0.05, 0.15))
    elif case.spec.kind == "identity":
        yield from sweep(case, denoise, "strength", (0.4, 0.6, 0.8))
    else:
        with Stopwatch() as watch:
            filled = inpaint_biharmonic(case.measurement, ~mask_of(case))
        yield Attempt(case.psnr(filled), watch.cpu, watch.wall, {})

"""What the user should know about a result, in plain words."""

from collections.abc import Iterator
from math import log10

import numpy as np
from scipy import ndimage

from nullsight_core.problem import Problem, stages
from nullsight_core.schemas import Array, Finding
from nullsight_core.schemas.report import NoiseLevel
from nullsight_solvers.data import LARGEST_MISFIT

# Farther than this from any observation, in pixels, nothing is invented at the frame's edge.
_FARTHEST_GUESS = 16
# A hole deeper than a patch is wide has no measured sample in its patches.
_DEEPEST_HOLE = 8
# Where a prior learned from the measurement runs out of examples: a sparser mask, or a lower SNR in dB.
_SPARSEST_MASK = 0.3
_LOWEST_SNR = 10


def far_from_data(problem: Problem) -> Array:
    """On the signal's grid: input NaNs that reach the frame's edge and lie far from any observation."""
    geometry = problem.geometry
    shape = (geometry.signal.items, geometry.signal.channels, *geometry.signal.spatial)
    if not geometry.is_image or not problem.missing.any():
        return np.zeros(shape, bool)
    far = np.zeros_like(problem.missing)
    for index in np.ndindex(shape[:2]):
        missing = problem.missing[index].squeeze()
        reaches_edge = missing & ~ndimage.binary_fill_holes(~missing)
        if reaches_edge.any():
            depth = ndimage.distance_transform_edt(~problem.observed[index])
            far[index] = reaches_edge.reshape(depth.shape) & (depth > _FARTHEST_GUESS)
    return geometry.onto_signal(far)


def find(problem: Problem, far: Array, coverage: dict[float, float], noise_ratio: float) -> Iterator[Finding]:
    """`coverage` is the range's share at each frequency; `noise_ratio` is σ over the measurement's deviation."""
    yield from _missing(problem, far)
    is_filtered = any(isinstance(stage, stages.Filter) for stage in problem.geometry.stages)
    if problem.geometry.is_image:
        yield from _holes(problem.observed)
        yield from _band_limit(coverage) if is_filtered else ()
    snr = 10 * log10(max(1 - noise_ratio**2, 1e-3) / max(noise_ratio**2, 1e-30))
    if snr < _LOWEST_SNR and problem.measurement.std() > 0:
        yield Finding(
            code="heavy_noise",
            message=f"The signal is only {snr:.0f} dB above the noise. Below about {_LOWEST_SNR} dB a prior "
            "learned from the measurement learns the noise too, and fine detail is smoothed away. "
            "Expose for longer or average frames.",
        )


def noise_findings(noise: NoiseLevel, outliers: int) -> Iterator[Finding]:
    if outliers:
        yield Finding(
            code="outliers",
            message=f"{outliers} samples are sharper than the instrument can draw, as hot pixels and cosmic rays "
            "are, and were treated as not observed.",
        )
    if noise.gain and noise.estimated:
        yield Finding(
            code="signal_dependent_noise",
            message=f"The noise grows with the signal, as if a photon counted {noise.gain:.3g} units, so bright "
            "areas were smoothed more than dark ones. If you have calibrated the camera, give its sigma and gain.",
        )
    if noise.correlation:
        yield Finding(
            code="correlated_noise",
            message=f"Neighbouring samples' noise has a correlation of {noise.correlation:.2f}, so grain of that size "
            "was removed. If that grain is the signal, give the noise's sigma.",
        )


def misfit_findings(misfit: float) -> Iterator[Finding]:
    if misfit > LARGEST_MISFIT:
        yield Finding(
            code="kernel_mismatch",
            message=f"Blurred again, the result misses the measurement by {misfit:.2g} times the noise. The kernel is "
            "probably wider than the true one, or varies over the field. Do not trust faint detail beside bright.",
        )


def _missing(problem: Problem, far: Array) -> Iterator[Finding]:
    if count := int((problem.missing & problem.geometry.sampled).sum()):
        cause = ", or no brighter than the darks" if problem.is_absorption else ""
        yield Finding(
            code="non_finite_samples",
            message=f"{count} samples are NaN or infinite{cause}, and were treated as not observed.",
        )
    if far.any():
        yield Finding(
            code="unobserved_region",
            message=f"{int(far.sum())} pixels at the frame's edge lie over {_FARTHEST_GUESS} pixels from any "
            "observation, and stay NaN.",
        )


def _holes(observed: Array) -> Iterator[Finding]:
    if observed.all():
        return
    if observed.mean() < _SPARSEST_MASK:
        yield Finding(
            code="few_samples",
            message=f"Only {observed.mean():.0%} of the samples are observed. Below about {_SPARSEST_MASK:.0%} a "
            "learned prior has too few to learn texture from, and does little better than interpolation.",
        )
    seen = observed.any(1)
    near = ndimage.maximum_filter(seen, (1, *[2 * _DEEPEST_HOLE + 1] * (seen.ndim - 1)), mode="nearest")
    if not near.all():
        yield Finding(
            code="large_holes",
            message=f"{int((~near).sum())} pixels lie over {_DEEPEST_HOLE} pixels from any observation. What "
            "fills them is plausible at best, and is no evidence of what was there.",
        )


def _band_limit(coverage: dict[float, float]) -> Iterator[Finding]:
    frequency = next((ring for ring, share in coverage.items() if ring and share < 0.5), None)
    if frequency:
        yield Finding(
            code="prior_beyond_frequency",
            message=f"From {frequency:.2f} cycles per pixel (periods under {1 / frequency:.1f} pixels) the operator "
            "leaves most of the signal below the noise. Finer detail comes from the prior, not the data.",
        )

"""The first paper's two operators, and its scores in their range and their kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from benchmarks.papers.study import Row
from nullsight_core.schemas import Array, Blur, Mask, Noise, OperatorSpec
from nullsight_solvers.diagnostics.scores import subspace_scores

SPACES = ("full", "range", "kernel")
# The paper's Gaussian is sampled at these points, and its σ is in their units: 0.3 is 1.35 pixels.
_TAPS = np.linspace(-1, 1, 10)


@dataclass(frozen=True)
class Damage:
    """For pictures as (..., Y, X)."""

    spec: OperatorSpec
    forward: Callable[[Array], Array]
    project: Callable[[Array], Array]
    """Onto the range."""
    share: float
    """Of the dimensions that are in the range."""
    unit: str

    def measure(self, truth: Array, seed: int = 0) -> Array:
        noisy = np.random.default_rng([seed, 1]).normal(self.forward(truth), self.spec.noise.sigma)
        return (noisy * self.spec.mask if isinstance(self.spec, Mask) else noisy).astype(np.float32)

    def scores(self, image: Array, truth: Array) -> Row:
        psnr, snr = subspace_scores(image.clip(0, 1), truth, 1.0, self.project, self.share)
        return {space: getattr(psnr if self.unit == "PSNR" else snr, space) for space in SPACES}


def inpainting(side: int, kept: float, noise: float) -> Damage:
    mask = np.random.default_rng(0).random((side, side)) < kept
    return Damage(Mask(mask=mask, noise=Noise(sigma=noise)), mask.__mul__, mask.__mul__, mask.mean(), "PSNR")


def deblurring(side: int, sigma: float, noise: float, boundary: str = "full") -> Damage:
    """The range is the band within two deviations of the blur's spectrum, so the kernel is damped but not lost."""
    profile = np.exp(-0.5 * (_TAPS / sigma) ** 2)
    kernel = np.outer(profile, profile) / profile.sum() ** 2
    line = np.arange(side) / (2 * side)
    band = np.hypot(line[:, None], line) <= (_TAPS[1] - _TAPS[0]) / (np.pi * sigma)

    def forward(x: Array) -> Array:
        if boundary == "periodic":
            x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(len(kernel) // 2 - 1, len(kernel) // 2)] * 2, "wrap")
        mode = "full" if boundary == "full" else "valid"
        return signal.fftconvolve(x, kernel.reshape((1,) * (x.ndim - 2) + kernel.shape), mode, (-2, -1))

    def project(x: Array) -> Array:
        """By cosines: in a Fourier transform, the jump between opposite borders would count as fine detail."""
        return fft.idctn(band * fft.dctn(x, axes=(-2, -1)), axes=(-2, -1))

    spec = Blur(kernel=kernel, boundary=boundary, noise=Noise(sigma=noise))
    return Damage(spec, forward, project, band.mean(), "SNR")


DAMAGES = {"inpainting": inpainting, "deblurring": deblurring}

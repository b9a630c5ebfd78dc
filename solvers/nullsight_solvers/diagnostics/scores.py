"""Scores against a reference. Arrays are (item, channel, *spatial)."""

from collections.abc import Callable

import numpy as np

from nullsight_core.schemas import Array
from nullsight_core.schemas.report import Psnr, Scores

# JSON has no infinity, so a perfect match reads this.
_MOST_DECIBELS = 200.0
_SSIM_WINDOW = 7


def peak_of(values: Array) -> float:
    """The type's range for integers, 1 for floats within [0, 1], else the values' own range."""
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        return float(limits.max - limits.min)
    finite = values[np.isfinite(values)]
    finite = np.abs(finite) if np.iscomplexobj(finite) else finite
    low, high = float(finite.min()), float(finite.max())
    return 1.0 if low >= 0 and high <= 1 else (high - low) or abs(high)


def decibels(signal_power: float, error_power: float) -> float:
    if error_power <= 0:
        return _MOST_DECIBELS
    return float(np.clip(10 * np.log10(max(signal_power / error_power, 1e-300)), -_MOST_DECIBELS, _MOST_DECIBELS))


def comparable(image: Array, reference: Array) -> tuple[Array, Array, float]:
    """Both in double precision and zero where either is not finite, and the share that is left.

    A complex image is compared with a real reference by its magnitude.
    """
    if not np.iscomplexobj(reference):
        image = np.abs(image) if np.iscomplexobj(image) else image
    valid = np.isfinite(image) & np.isfinite(reference)
    wide = np.result_type(reference, np.float64)
    return (
        np.where(valid, image, 0).astype(wide),
        np.where(valid, reference, 0).astype(wide),
        float(valid.mean()),
    )


def subspace_scores(
    image: Array, reference: Array, peak: float, project: Callable[[Array], Array], fraction: float
) -> tuple[Psnr, Scores]:
    """PSNR and SNR in the whole space, the range and the kernel. Errors are per dimension of the subspace."""
    image, reference, valid = comparable(image, reference)
    shares = {"full": valid, "range": valid * fraction, "kernel": valid * (1 - fraction)}

    def powers(x: Array) -> dict[str, float]:
        seen = project(x)
        parts = {"full": x, "range": seen, "kernel": x - seen}
        return {name: float(np.mean(np.abs(part) ** 2)) for name, part in parts.items()}

    error, signal = powers(image - reference), powers(reference)
    psnr = {name: decibels(peak**2 * share, error[name]) if share > 0 else None for name, share in shares.items()}
    snr = {name: decibels(signal[name], error[name]) if share > 0 else None for name, share in shares.items()}
    return Psnr(**psnr, peak=peak), Scores(**snr)


def ssim(image: Array, reference: Array, peak: float) -> float | None:
    """The mean over items and channels; None if the image is under three pixels across."""
    from skimage.metrics import structural_similarity

    image, reference, _ = comparable(image, reference)
    if np.iscomplexobj(reference):
        image, reference = np.abs(image), np.abs(reference)
    spatial = [size for size in image.shape[2:] if size > 1]
    window = min([_SSIM_WINDOW, *((size - 1) | 1 for size in spatial)])
    if not spatial or window < 3:
        return None
    pair = (x.reshape(-1, *spatial) / peak for x in (image, reference))
    return float(structural_similarity(*pair, win_size=window, data_range=1, channel_axis=0))

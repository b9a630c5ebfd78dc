"""Where in frequency a picture or an atom has its power."""

import numpy as np
import torch
from scipy import signal

from nullsight_core.schemas import Array
from nullsight_solvers.diagnostics.spectra import Rings


def radial_power(pictures: Array) -> tuple[list[float], list[float]]:
    """Cycles per pixel, and the mean power of (picture, Y, X) there in decibels."""
    rings = Rings(pictures.shape[1:], torch.device("cpu"))
    return rings.frequency.tolist(), (10 * rings.power(torch.tensor(pictures).float()).log10()).tolist()


def power_plane(pictures: Array) -> Array:
    """The same at every frequency, with zero in the middle."""
    taper = signal.windows.hann(pictures.shape[-1])
    spectra = np.fft.fft2((pictures - pictures.mean((1, 2), keepdims=True)) * np.outer(taper, taper), norm="ortho")
    return 10 * np.log10(np.fft.fftshift(np.mean(np.abs(spectra) ** 2, 0)) + 1e-20)


def atom_power(atoms: Array) -> tuple[Array, Array]:
    """Each frequency's radius in cycles per atom, and each atom's share of its power there."""
    line = np.fft.fftfreq(atoms.shape[-1], 1 / atoms.shape[-1])
    power = np.abs(np.fft.fft2(atoms)).reshape(len(atoms), -1) ** 2
    return np.hypot(line[:, None], line).ravel(), power / power.sum(1, keepdims=True)


def discrepancy(atoms: Array) -> Array:
    """Equation 13, Σᵢⱼ P(ωᵢ) P(ωⱼ) |log(ωᵢ + 1) − log(ωⱼ + 1)|: zero for an atom of one frequency."""
    radius, power = atom_power(atoms)
    return ((power @ np.abs(np.log1p(radius)[:, None] - np.log1p(radius))) * power).sum(1)

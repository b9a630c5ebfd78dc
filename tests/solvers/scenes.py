"""Images and measures that the solver tests share."""

from functools import cache
from typing import get_args

import numpy as np
from scipy import ndimage
from skimage import data, transform

from nullsight_core.schemas import MethodName

METHODS = [method for method in get_args(MethodName) if method != "moi"]
PRIORS = [method for method in METHODS if method != "pseudoinverse"]


@cache
def _camera():
    return transform.downscale_local_mean(data.camera() / 255, 2)


def camera(size=64):
    return _camera()[36 : 36 + size, 80 : 80 + size].copy()


def astronaut(size=48):
    return transform.downscale_local_mean(data.astronaut() / 255, (4, 4, 1))[8 : 8 + size, 32 : 32 + size]


def blobs(shape, seed=0):
    """Flat regions with soft edges, between 0 and 1, in any number of dimensions."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3, mode="wrap")
    return 0.5 + 0.4 * np.tanh(2 * (field - field.mean()) / field.std())


def noise(shape, sigma, seed=1):
    return sigma * np.random.default_rng(seed).normal(size=shape)


def holes(shape, observed=0.5, seed=2):
    return np.random.default_rng(seed).random(shape) < observed


def psnr(image, truth):
    return -10 * np.log10(np.mean(np.abs(image - truth) ** 2))


def k_space(image):
    return np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(image), norm="ortho"))


def codes(result):
    return {finding.code for finding in result.report.findings}


def coil_maps(count, size):
    """Coils round a square, each with its own phase ramp, and of unit norm at every pixel."""
    rows, columns = np.indices((size, size)) / size - 0.5
    turns = np.exp(2j * np.pi * np.arange(count) / count)[:, None, None]
    offset = rows + 1j * columns - 0.7 * turns
    maps = np.exp(-2 * np.abs(offset) ** 2 + 2j * (offset * turns.conj()).imag)
    return maps / np.linalg.norm(maps, axis=0)


def spot(shape, sigma, center=None):
    """A Gaussian that sums to one."""
    center = np.array(shape) // 2 if center is None else center
    values = np.exp(-0.5 * np.sum(((np.moveaxis(np.indices(shape), 0, -1) - center) / sigma) ** 2, -1))
    return values / values.sum()


def stars(shape, count, seed=0):
    """Points of 300 to 3,000 units, on a lattice that keeps them apart."""
    random, field = np.random.default_rng(seed), np.zeros(shape)
    places = field[6:-5:12, 6:-5:12]
    places.flat[random.choice(places.size, count, replace=False)] = 300 * 10 ** random.random(count)
    return field

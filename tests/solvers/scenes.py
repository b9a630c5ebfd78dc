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

"""The manual's worked examples, run as they are printed on generated data."""

import json
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from scipy import io, ndimage
from skimage import transform

from tests.manual.reader import section
from tests.solvers.scenes import blobs, coil_maps, k_space, noise, psnr, spot, stars


@pytest.fixture
def example(follow):
    """Run the section's command with its spec, and return the report."""

    def run():
        follow()
        return json.loads(Path("report.json").read_text("utf-8"))

    return run


@section("instruments", "Microscopy")
def test_microscopy(example):
    widths, random = (1.5, 1.3, 1.3), np.random.default_rng(0)
    clean = np.full((12, 32, 32), 100.0)
    clean[5:7, 6:26, [10, 14, 22]] += 2000
    stack = random.poisson(ndimage.gaussian_filter(clean, widths)).astype(np.uint16)
    bead = random.poisson(100 + 1e6 * spot((15, 24, 24), widths, (6, 10, 14))).astype(np.uint16)
    for name, array in {"stack.tif": stack, "bead.tif": bead}.items():
        tifffile.imwrite(name, array, imagej=True, resolution=(10, 10), metadata={"axes": "ZYX", "unit": "um"})
    example()
    with tifffile.TiffFile("sharp.ome.tif") as file:
        sharp = file.asarray()
        assert 'PhysicalSizeX="0.1"' in file.ome_metadata
    assert psnr(sharp, clean) > psnr(stack, clean) + 5
    assert sharp.sum() == pytest.approx(clean.sum(), rel=0.02)


@section("instruments", "MRI")
def test_mri(example):
    clean = blobs((40, 40)) * (np.hypot(*(np.indices((40, 40)) - 20)) < 17)
    full = np.stack([k_space(clean * each) for each in coil_maps(4, 40)], -1)
    lines = (np.arange(40) % 3 == 0) | (np.abs(np.arange(40) - 20) < 6)
    io.savemat("scan.mat", {"kspace": (full + noise(full.shape, 0.003)) * lines[:, None], "echo_times": [1, 2]})
    report = example()
    image = np.asarray(nibabel.load("image.nii").dataobj).T
    assert report["calibration"]["coil_calibration"][1] == 11
    assert psnr(np.abs(image), clean) > 35


@section("instruments", "Astronomy")
def test_astronomy(example):
    sources = stars((60, 60), 10)
    field = 20 + ndimage.gaussian_filter(sources, 1.3) + noise(sources.shape, 0.5)
    field[12, 25] = np.nan
    header = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 83.8, "CRVAL2": -5.4})
    fits.writeto("field.fits", field, header)
    fits.writeto("psf.fits", spot((49, 49), 4 * (1.3**2 - 1 / 12) ** 0.5))
    report = example()
    sharp, header = fits.getdata("sharp.fits", header=True)
    cores = ndimage.convolve(sharp.astype(float) - report["calibration"]["background"], np.ones((3, 3)))
    np.testing.assert_allclose(cores[sources > 0], sources[sources > 0], rtol=0.1)
    assert header["CRVAL1"] == 83.8


@section("instruments", "CT")
def test_ct(example):
    inside, angles = np.hypot(*(np.indices((48, 48)) - 24)) < 17, np.arange(0, 180, 6.0)
    clean = np.stack([0.05 * blobs((48, 48), seed) * inside for seed in range(2)])
    integrals = np.stack([ndimage.shift(transform.radon(part, angles).T, (0, 2.4), order=1) for part in clean], 1)
    beam, random = 20_000 + noise((2, 48), 1000), np.random.default_rng(0)
    with h5py.File("scan.h5", "w") as file:
        file["exchange/theta"] = angles
        file["exchange/data"] = random.poisson(100 + beam * np.exp(-integrals))
        file["exchange/data_white"] = random.poisson(100 + beam, (10, 2, 48))
        file["exchange/data_dark"] = random.poisson(100, (5, 2, 48))
    report = example()
    assert report["calibration"]["center"] == pytest.approx(26.4, abs=0.5)
    assert psnr(tifffile.imread("volume.tif") / 0.05, clean / 0.05) > 24

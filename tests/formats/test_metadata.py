"""Voxel sizes, units, world coordinates and affines, from a measurement's file to its result's."""

import io

import nibabel
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS

from nullsight_core.formats import read, write
from nullsight_core.problem.geometry import fit_to_measurement
from nullsight_core.schemas import Blur, Downsample, Identity, Matrix, Mri, Radon
from nullsight_core.schemas.metadata import Metadata, Spacing

VOLUME = np.ones((4, 10, 12), np.float32)
VOXELS = Metadata(unit="counts", spacing=tuple(Spacing(step=step) for step in (0.5, 0.2, 0.1)))
# Each with the place in the result of the measurement's pixel (row 2, column 7).
GRIDS = [
    (Identity(), (2, 7)),
    (Downsample(factor=(2, 3)), (4.5, 22)),
    (Downsample(factor=2, kernel=np.ones((3, 2))), (4, 14.5)),
    (Blur(kernel=np.ones((3, 4)), boundary="full"), (1, 5)),
]
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 30, "CRVAL2": 40, "CRPIX1": 4.5, "CRPIX2": 6}
SCALE = {"CDELT1": -0.01, "CDELT2": 0.02}
CD = {"CD1_1": -0.01, "CD1_2": 0.003, "CD2_1": 0.002, "CD2_2": 0.02}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2, "A_1_1": 0.01, "B_2_0": 0.02}


def carry(source, spec, target, format, axes=None):
    """Write a result's file as the worker would, by way of JSON."""
    loaded = read(source)
    geometry = fit_to_measurement(spec, loaded.array.shape, axes or loaded.axes)
    measured, signal = geometry.measured, geometry.signal
    stored = Metadata.model_validate_json(loaded.metadata.model_dump_json())
    metadata = stored.for_result(spec, measured.axes, measured.shape, signal.axes, signal.shape)
    write(target, np.zeros(signal.shape, np.float32), signal.axes, format, metadata)


@pytest.mark.parametrize("format", ["tiff", "ome.tiff", "h5", "mat", "mrc", "nii"])
@pytest.mark.parametrize("array", [VOLUME, VOLUME.astype(np.complex64)])
def test_voxel_sizes_are_written_and_read(format, array):
    stream = io.BytesIO()
    write(stream, array, "ZYX", format, VOXELS)
    assert [each.step for each in read(stream).metadata.spacing] == pytest.approx([0.5, 0.2, 0.1])


def test_other_programs_find_the_voxel_size(tmp_path):
    write(tmp_path / "a.tif", VOLUME, "ZYX", "tiff", VOXELS)
    carry(tmp_path / "a.tif", Downsample(factor=(1, 2, 2)), tmp_path / "b.ome.tif", "ome.tiff")
    pixels = tifffile.xml2dict(tifffile.tiffcomment(tmp_path / "b.ome.tif"))["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{letter}"] for letter in "ZYX"] == pytest.approx([0.5, 0.1, 0.05])
    write(tmp_path / "a.fits", VOLUME, "ZYX", "fits", VOXELS)
    header = fits.getheader(tmp_path / "a.fits")
    assert [header[key] for key in ("CDELT1", "CDELT3", "CUNIT1", "BUNIT")] == [0.1, 0.5, "um", "counts"]


@pytest.mark.parametrize(("spec", "place"), GRIDS)
@pytest.mark.parametrize("linear", [CD, CD | SIP, SCALE | {"CROTA2": 20}, SCALE | {"PC1_2": 0.3}, {"PC1_1": 0.1}])
def test_a_star_stays_at_its_place_on_the_sky(tmp_path, spec, place, linear):
    fits.writeto(tmp_path / "a.fits", VOLUME[0], fits.Header(SKY | linear | {"BUNIT": "MJy/sr", "DATAMAX": 1}))
    carry(tmp_path / "a.fits", spec, tmp_path / "b.fits", "fits")
    before, after = (fits.getheader(tmp_path / name) for name in ("a.fits", "b.fits"))
    expected = WCS(before, fix=False).all_pix2world(7, 2, 0)
    np.testing.assert_allclose(WCS(after, fix=False).all_pix2world(*place[::-1], 0), expected, atol=1e-9)
    assert after["BUNIT"] == "MJy/sr"
    assert "DATAMAX" not in after


@pytest.mark.parametrize(("spec", "place"), GRIDS)
@pytest.mark.parametrize("axes", ["YXN", "YXC"])
def test_a_voxel_stays_at_its_place_in_the_scanner(tmp_path, spec, place, axes):
    affine = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(VOLUME, None)
    image.set_sform(affine, "mni")
    image.to_filename(tmp_path / "a.nii")
    carry(tmp_path / "a.nii", spec, tmp_path / "b.nii.gz", "nii.gz", axes)
    result = nibabel.load(tmp_path / "b.nii.gz")
    np.testing.assert_allclose(result.affine @ [*place, 3, 1], affine @ [2, 7, 3, 1], atol=1e-5)
    assert (result.header["sform_code"], result.shape[2]) == (4, 12)


def test_a_transform_keeps_only_what_still_holds():
    full = VOXELS.model_copy(update={"cards": SKY})
    assert full.for_result(Mri(), "ZYX", VOLUME.shape, "ZYX", VOLUME.shape) == Metadata(unit="counts")
    assert full.for_result(Matrix(matrix=np.eye(12)), "NCX", VOLUME.shape, "NCX", VOLUME.shape) == Metadata()
    radon = Radon(angles=np.arange(4))
    signal = fit_to_measurement(radon, VOLUME.shape, "AYX").signal
    slices = full.for_result(radon, "AYX", VOLUME.shape, signal.axes, signal.shape)
    assert slices == Metadata(spacing=tuple(Spacing(step=step) for step in (0.2, 0.1, 0.1)))


def test_a_length_is_not_written_as_a_time():
    assert VOXELS.by_letter("TYX").keys() == {"Y", "X"}

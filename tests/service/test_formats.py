"""What an instrument's file says reaches the result, through the command line and through the service alike."""

import json
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from click.testing import CliRunner
from scipy import io
from skimage.transform import radon

from nullsight import Blur, Radon, RequestError
from nullsight.cli import main
from nullsight.collection import gather
from nullsight_core import formats
from nullsight_core.formats.collection import parts_of
from nullsight_core.problem import operator_key
from nullsight_core.schemas.metadata import Metadata, Spacing
from nullsight_core.schemas.training import Collection

from .servers import ONE_STACK

pytestmark = ONE_STACK

AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])
VOLUME = np.random.default_rng(0).random((6, 10, 12), np.float32)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["here", "served"])
def restore(request, service, monkeypatch):
    """Run `nullsight reconstruct`, with a spec's fields as keywords."""
    monkeypatch.setenv("NULLSIGHT_KEY", service.key)
    server = ["--server", service.url] if request.param == "served" else []

    def run(*arguments, **spec):
        Path("operator.json").write_text(json.dumps(spec or {"kind": "identity"}))
        line = ["reconstruct", *arguments, "--operator", "operator.json", "--method", "pseudoinverse", *server]
        ended = CliRunner().invoke(main, line, catch_exceptions=False)
        assert ended.exit_code == 0, ended.stderr

    return run


def write_cfl(stem, array):
    Path(f"{stem}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
    array.astype("<c8").T.tofile(f"{stem}.cfl")


def test_a_finer_picture_keeps_its_place_on_the_sky(restore, scene):
    sky = WCS(naxis=2)
    sky.wcs.ctype, sky.wcs.crval = ["RA---TAN", "DEC--TAN"], [83.6, 22.0]
    sky.wcs.crpix, sky.wcs.cdelt = [11, 17], [-1e-3, 1e-3]
    fits.writeto("sky.fits.gz", scene.clean, fits.Header([*sky.to_header().cards, ("BUNIT", "Jy")]))
    restore("sky.fits.gz", kind="downsample", factor=2)
    image, header = fits.getdata("sky-reconstructed.fits", header=True, memmap=False)
    assert (image.shape, header["BUNIT"]) == ((64, 80), "Jy")
    np.testing.assert_allclose(WCS(header).all_pix2world([[6.5, 10.5]], 0), sky.all_pix2world([[3, 5]], 0), atol=1e-9)


def test_a_scan_keeps_its_affine(restore):
    nibabel.save(nibabel.Nifti1Image(VOLUME, AFFINE), "head.nii.gz")
    restore("head.nii.gz")
    result = nibabel.load("head-reconstructed.nii.gz")
    assert result.shape == VOLUME.shape
    np.testing.assert_allclose(result.affine, AFFINE)


@pytest.mark.parametrize("extension", [".ome.tif", ".tif", ".mrc", ".h5", ".mat"])
def test_the_default_output_keeps_the_format_and_the_voxel_size(restore, extension):
    metadata = Metadata(spacing=[Spacing(step=step) for step in (0.5, 0.125, 0.25)])
    formats.write(Path(f"cell.2{extension}"), VOLUME, "ZYX", formats.format_of(f"a{extension}"), metadata)
    restore(f"cell.2{extension}")
    result = formats.read(Path(f"cell.2-reconstructed{extension}"))
    assert result.axes == "ZYX"
    assert [spacing.step for spacing in result.metadata.spacing] == pytest.approx([0.5, 0.125, 0.25])


def test_a_kernel_in_niftis_order_blurs_as_in_numpys(restore, scene):
    np.save("frame.npy", scene.blurred)
    nibabel.save(nibabel.Nifti1Image(scene.psf.T, np.eye(4)), "psf.nii")
    restore("frame.npy", "-o", "nifti.npy", kind="blur", kernel="psf.nii")
    restore("frame.npy", "-o", "plain.npy", kind="blur", kernel=scene.psf.tolist())
    np.testing.assert_allclose(np.load("nifti.npy"), np.load("plain.npy"), atol=1e-5)


def test_so_does_a_stored_operators_and_a_collections(client, scene):
    nibabel.save(nibabel.Nifti1Image(scene.psf.T, np.eye(4)), "psf.nii")
    np.save("frame.npy", scene.blurred)
    stored = client.add_operator(Blur(kernel=scene.psf))
    assert client.add_operator(Blur(kernel=client.upload("psf.nii").id)).id == stored.id
    groups = [{"operator": Blur(kernel="psf.nii"), "measurements": "frame.npy"}]
    (part,) = parts_of(Collection(groups=gather(groups).groups), lambda name: formats.read(Path(name)))
    np.testing.assert_array_equal(part.spec.kernel, scene.psf)
    model = client.train(groups, method="cdl", seconds=0.1, name="oriented")
    assert list(model.card.operators) == [operator_key(Blur(kernel=scene.psf))]


def test_a_bart_pair_is_named_by_either_half(restore, client, scene):
    write_cfl("kspace", np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(scene.clean), norm="ortho")))
    restore("kspace.cfl", "-o", "out.npy", kind="mri")
    assert np.abs(np.load("out.npy") - scene.clean).mean() < 0.02
    assert client.upload("kspace.hdr").shape == scene.clean.shape
    Path("kspace.hdr").unlink()
    with pytest.raises(RequestError, match="half of a BART array"):
        client.upload("kspace.cfl")


def test_a_key_may_hold_slashes_commas_and_stars(restore, client, scene):
    with h5py.File("run.h5", "w") as file:
        file["/entry/a b/frame"], file["/entry/seen"] = scene.holes, scene.mask
    planes = [fits.ImageHDU(plane, name="SCI", ver=number) for number, plane in enumerate(VOLUME[:2], 1)]
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto("sky.fits")
    Path("psf.csv").write_text("a,b,c\n0,1,0\n1,4,3\n0,2,1\n")
    restore("run.h5:/entry/a b/frame", "-o", "a.npy", kind="mask", mask="run.h5:/entry/seen")
    np.testing.assert_allclose(np.load("a.npy")[scene.mask], scene.clean[scene.mask], atol=0.01)
    restore("sky.fits:SCI,2", "-o", "b.npy", kind="blur", kernel="psf.csv:*")
    assert np.load("b.npy").shape == VOLUME[1].shape
    shapes = [client.upload(name).shape for name in ("run.h5:/entry/seen", "sky.fits:SCI,2", "psf.csv:*")]
    assert shapes == [scene.mask.shape, VOLUME[1].shape, (3, 3)]


def test_matlabs_row_of_angles_is_a_list(client):
    angles = np.linspace(0, 180, 24, endpoint=False)
    sinogram = radon(np.pad(np.ones((6, 4)), ((5, 5), (4, 8))), angles).T
    io.savemat("scan.mat", {"sinogram": sinogram, "theta": angles})
    saved = client.reconstruct("scan.mat:sinogram", Radon(angles="scan.mat:theta"), method="pseudoinverse")
    given = client.reconstruct(sinogram, Radon(angles=angles), method="pseudoinverse")
    np.testing.assert_allclose(saved.image, given.image, atol=1e-5)


def test_an_upload_keeps_its_metadata_for_every_download(service, client):
    nibabel.save(nibabel.Nifti1Image(VOLUME, AFFINE), "head.nii")
    file = client.upload("head.nii")
    Path("again.nii").write_bytes(service.http.get(f"/v1/files/{file.id}/content?format=nii").content)
    result = client.reconstruct(file, method="pseudoinverse")
    result.save("range.nii.gz", part="range")
    result.save("v1.2.ome.tif")
    for name in ("again.nii", "range.nii.gz"):
        np.testing.assert_allclose(nibabel.load(name).affine, AFFINE)
    with tifffile.TiffFile("v1.2.ome.tif") as tiff:
        assert 'PhysicalSizeZ="3000' in tiff.ome_metadata

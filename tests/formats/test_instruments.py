"""FITS, MRC, NIfTI, DICOM, BART, CZI, ND2 and JPEG, each written by its own library where it has a writer."""

import gzip
import io
import zipfile
from types import SimpleNamespace
from unittest.mock import MagicMock

import mrcfile
import nibabel
import numpy as np
import pydicom
import pytest
from astropy.io import fits
from PIL import Image
from pydicom import uid
from pylibCZIrw import czi

from nullsight_core.formats import read, write
from nullsight_core.schemas import InputError

STACK = np.random.default_rng(0).integers(0, 65536, (3, 6, 8), np.uint16)
LIMIT = "over the limit of 268,435,456"


def steps(loaded):
    return [each and each.step for each in loaded.metadata.spacing]


def test_fits_extensions_are_picked_by_name_version_or_number(tmp_path):
    units = [fits.PrimaryHDU(), fits.CompImageHDU(STACK[0], name="SCI"), fits.ImageHDU(STACK[1], name="ERR")]
    fits.HDUList(units).writeto(tmp_path / "a.fits.gz")
    np.testing.assert_array_equal(read(tmp_path / "a.fits.gz").array, STACK[0], strict=True)
    fits.HDUList([*units, fits.ImageHDU(STACK[2], name="SCI", ver=2)]).writeto(tmp_path / "b.fits")
    for key, index in [("sci,1", 0), ("ERR", 1), ("2", 1), ("SCI,2", 2)]:
        np.testing.assert_array_equal(read(tmp_path / f"b.fits:{key}").array, STACK[index])
    for name in ("b.fits", "b.fits:SCI"):
        with pytest.raises(InputError, match=r"SCI,1 \(6×8\), ERR \(6×8\), SCI,2 \(6×8\)"):
            read(tmp_path / name)


def test_fits_scaling_and_blanks_apply_and_a_cube_has_no_axes(tmp_path):
    unit = fits.PrimaryHDU(np.array([[[1, 2], [-9, 3]]] * 2, np.int16))
    unit.header.update(BSCALE=0.5, BZERO=10, BLANK=-9)
    unit.writeto(tmp_path / "a.fits")
    loaded = read(tmp_path / "a.fits")
    np.testing.assert_array_equal(loaded.array[0], [[10.5, 11], [np.nan, 11.5]])
    assert loaded.axes is None


def huge_fits():
    header = fits.PrimaryHDU(STACK[0]).header
    header.update(NAXIS1=100_000, NAXIS2=100_000)
    return header.tostring().encode()


def huge_nifti():
    header = nibabel.Nifti2Header()
    header.set_data_shape((100_000, 100_000))
    return header.binaryblock


def huge_mrc():
    header = np.zeros((), mrcfile.dtypes.HEADER_DTYPE)
    header["nx"], header["ny"], header["nz"], header["map"] = 100_000, 100_000, 1, b"MAP "
    return header.tobytes()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("header", [huge_fits, huge_nifti, huge_mrc])
def test_a_huge_header_is_refused_with_the_limit(header, pack):
    with pytest.raises(InputError, match=f"100000×100000 samples, {LIMIT}"):
        read(io.BytesIO(pack(header())))


@pytest.mark.parametrize("order", "<>")
def test_mrc_volumes_stacks_and_turned_cells(tmp_path, order):
    path = tmp_path / "a.mrc"
    with mrcfile.new(path, STACK.astype(f"{order}f4")) as file:
        file.voxel_size = (1, 2, 3)
    loaded = read(path)
    np.testing.assert_array_equal(loaded.array, STACK)
    assert (loaded.axes, steps(loaded)) == ("ZYX", pytest.approx([3e-4, 2e-4, 1e-4]))
    with mrcfile.open(path, "r+") as file:
        file.set_image_stack()
    assert read(path).axes == "NYX"
    with mrcfile.open(path, "r+") as file:
        file.set_volume()
        file.header.mapc, file.header.maps = 3, 1
    assert read(path).axes == "XYZ"


@pytest.mark.parametrize(("field", "value"), [("nstart", (-2, 0, 5)), ("origin", (0.25, 1, -3))])
def test_an_mrc_map_stays_in_its_place(tmp_path, field, value):
    with mrcfile.new(tmp_path / "a.mrc", STACK.astype(np.float32)) as file:
        file.voxel_size = 1.5
        setattr(file if field == "nstart" else file.header, field, value)
    loaded = read(tmp_path / "a.mrc")
    write(tmp_path / "b.mrc", loaded.array, loaded.axes, "mrc", loaded.metadata)
    assert mrcfile.validate(tmp_path / "b.mrc", io.StringIO())
    with mrcfile.open(tmp_path / "b.mrc") as file:
        np.testing.assert_array_equal(file.data, STACK)
        assert getattr(file if field == "nstart" else file.header, field).item() == pytest.approx(value)


def test_mrc_keeps_nan_and_complex_values(tmp_path):
    for array in (np.where(STACK > 9999, STACK, np.nan).astype(np.float32), (STACK * 1j).astype(np.complex64)):
        write(tmp_path / "a.mrc", array, "NYX", "mrc")
        np.testing.assert_array_equal(read(tmp_path / "a.mrc").array, array, strict=True)
    with pytest.raises(InputError, match="one stack"):
        write(tmp_path / "a.mrc", STACK[None], "TCYX", "mrc")


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_is_scaled_and_indexed_as_by_nibabel(tmp_path, kind):
    kind(STACK / 7, np.diag([1, 2, 3, 1]), dtype=np.int16).to_filename(tmp_path / "a.nii.gz")
    loaded = read(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(loaded.array, nibabel.load(tmp_path / "a.nii.gz").get_fdata())
    assert (loaded.axes, steps(loaded)) == ("XYZ", [1e3, 2e3, 3e3])


def test_nifti_is_written_with_x_first(tmp_path):
    write(tmp_path / "a.nii", STACK, "TYX", "nii")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").get_fdata(), STACK.T[:, :, None])


def dataset(array=STACK[0], photometric="MONOCHROME2", **attributes):
    result = pydicom.Dataset()
    result.SOPClassUID = uid.CTImageStorage
    result.set_pixel_data(array, photometric, 8 * array.itemsize)
    result.update(attributes)
    return result


def encoded(dataset):
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream


def item(**attributes):
    result = pydicom.Dataset()
    result.update(attributes)
    return [result]


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
def test_dicom_is_in_its_modality_s_units(syntax):
    scan = dataset(Modality="CT", RescaleSlope=2, RescaleIntercept=-1024, PixelSpacing=[0.5, 0.25])
    if syntax.is_compressed:
        scan.compress(syntax)
    scan.file_meta.TransferSyntaxUID = syntax
    loaded = read(encoded(scan))
    np.testing.assert_array_equal(loaded.array, STACK[0] * 2.0 - 1024)
    assert (loaded.axes, loaded.metadata.unit, steps(loaded)) == ("YX", "HU", [500, 250])


def test_a_dicom_slice_keeps_its_place_in_nifti(tmp_path):
    place = {"ImagePositionPatient": [10, 20, 30], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    loaded = read(encoded(dataset(PixelSpacing=[0.5, 0.25], **place)))
    write(tmp_path / "a.nii", loaded.array, loaded.axes, "nii", loaded.metadata)
    image = nibabel.load(tmp_path / "a.nii")
    assert image.get_fdata()[4, 2] == STACK[0, 2, 4]
    # Four columns towards the back and two rows down, and DICOM's left and back are NIfTI's negatives.
    np.testing.assert_allclose(image.affine @ [4, 2, 0, 1], [-10, -21, 29, 1])


def test_dicom_frames_are_named_when_the_file_says_what_they_are():
    assert read(encoded(dataset(STACK))).axes is None
    assert read(encoded(dataset(STACK, FrameTime=40))).axes == "TYX"
    assert read(encoded(dataset(np.moveaxis(STACK, 0, -1).copy(), "RGB"))).axes == "YXC"
    shared = item(
        PixelMeasuresSequence=item(PixelSpacing=[1, 1]),
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    )
    frames = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, 2 * index]),
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=index),
        )[0]
        for index in range(3)
    ]
    loaded = read(
        encoded(dataset(STACK, SharedFunctionalGroupsSequence=shared, PerFrameFunctionalGroupsSequence=frames))
    )
    np.testing.assert_array_equal(loaded.array, STACK + np.arange(3)[:, None, None])
    assert (loaded.axes, steps(loaded)) == ("ZYX", [2e3, 1e3, 1e3])


def test_huge_and_truncated_dicom_is_refused(monkeypatch):
    with pytest.raises(InputError, match=LIMIT):
        read(encoded(dataset(Rows=60_000, Columns=60_000)))
    with pytest.raises(InputError, match="truncated"):
        read(io.BytesIO(encoded(dataset()).getvalue()[:-10]))
    scan = dataset(np.zeros((100, 100), np.uint16))
    scan.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    monkeypatch.setattr("nullsight_core.formats.dicom._INFLATED_BYTES", 10_000)
    with pytest.raises(InputError, match="inflates to over the limit"):
        read(encoded(scan))


def test_a_bart_pair_is_read_from_disk_or_from_one_archive(tmp_path):
    kspace = (STACK[:, :, None] * (1 + 2j)).astype(np.complex64)
    header, samples = tmp_path / "k.hdr", tmp_path / "k.cfl"
    samples.write_bytes(kspace.tobytes("F"))
    with pytest.raises(InputError, match=r"needs both k\.hdr and k\.cfl"):
        read(samples)
    header.write_text("# Dimensions\n3 6 1 8 1 1 1 \n# Creator\nBART\n")
    upload = io.BytesIO()
    with zipfile.ZipFile(upload, "w") as archive:
        archive.write(header, "k.hdr")
        archive.write(samples, "k.cfl")
    for loaded in (read(samples), read(header), read(upload, "k.cfl")):
        np.testing.assert_array_equal(loaded.array, kspace, strict=True)
        assert loaded.axes == "XYZC"
    with pytest.raises(InputError, match="one zip archive"):  # an upload's name leads to no file here
        read(io.BytesIO(samples.read_bytes()), str(samples))
    for sizes, cause in [("3 6 1 9", "truncated"), ("100000 100000", LIMIT)]:
        header.write_text(f"# Dimensions\n{sizes}\n")
        with pytest.raises(InputError, match=cause):
            read(samples)


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"])
def test_czi_planes_and_voxel_size(tmp_path, compression):
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=compression) as file:
        for index, plane in enumerate(STACK):
            file.write(plane[..., None], plane={"Z": index})
        file.write_metadata(scale_x=1e-7, scale_y=2e-7, scale_z=5e-7)
    loaded = read(tmp_path / "a.czi")
    np.testing.assert_array_equal(loaded.array, STACK, strict=True)
    assert (loaded.axes, steps(loaded)) == ("ZYX", pytest.approx([0.5, 0.2, 0.1]))
    with pytest.raises(InputError, match="truncated"):
        read(io.BytesIO((tmp_path / "a.czi").read_bytes()[:1200]))


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd0:"])
def test_czi_scenes_mosaics_and_colour(tmp_path, compression):
    tile = np.moveaxis(STACK, 0, -1).astype(np.uint8, order="C")
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=compression) as file:
        for scene, location in [(0, (-8, 5)), (0, (0, 5)), (1, (0, 0)), (1, (100_000, 100_000))]:
            file.write(tile, location=location, scene=scene)
    with pytest.raises(InputError, match=r"several arrays.* 0 \(6×16×3\)"):
        read(tmp_path / "a.czi")
    np.testing.assert_array_equal(read(tmp_path / "a.czi:0").array, np.hstack([tile, tile])[..., ::-1])
    with pytest.raises(InputError, match=LIMIT):
        read(tmp_path / "a.czi:1")


def test_nd2_with_a_stand_in_for_its_library(monkeypatch):
    """Nothing writes ND2. benchmarks/check_formats.py reads real files."""
    signature = io.BytesIO(b"\xda\xce\xbe\n" + bytes(200))
    with pytest.raises(InputError, match="damaged or truncated ND2"):
        read(signature)
    assert not signature.closed
    file = MagicMock(shape=STACK.shape, dtype=STACK.dtype, sizes={"P": 3, "Y": 6, "X": 8}, experiment=[])
    file.__enter__.return_value, file.asarray.return_value, file.voxel_size.return_value = file, STACK, (0.1, 1, 1)
    file.metadata.channels = [SimpleNamespace(volume=SimpleNamespace(axesCalibrated=(True, False, False)))]
    monkeypatch.setattr("nd2.ND2File", lambda stream: file)
    loaded = read(signature)
    assert (loaded.axes, steps(loaded)) == ("NYX", [None, None, 0.1])
    file.shape = (100_000, 100_000)
    with pytest.raises(InputError, match=LIMIT):
        read(signature)
    file.asarray.assert_called_once()


@pytest.mark.parametrize(("mode", "axes"), [("L", "YX"), ("RGB", "YXC")])
def test_jpeg(tmp_path, mode, axes):
    Image.fromarray(np.moveaxis(STACK, 0, -1).astype(np.uint8)).convert(mode).save(tmp_path / "a.jpg")
    loaded, data = read(tmp_path / "a.jpg"), (tmp_path / "a.jpg").read_bytes()
    with Image.open(tmp_path / "a.jpg") as picture:
        np.testing.assert_array_equal(loaded.array, picture)
    assert loaded.axes == axes
    huge = data.replace(b"\x08\0\6\0\x08", b"\x08" + b"\xf0" * 4)
    for damaged, cause in [(data[:-20], "truncated"), (huge, "over the limit of (178,956,970|268,435,456)")]:
        with pytest.raises(InputError, match=cause):
            read(io.BytesIO(damaged))

"""What holds for every format, and NumPy's own."""

import gzip
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import pytest

from nullsight_core.formats import FORMATS, format_of, read, read_spec, split_key, write
from nullsight_core.schemas import Blur, InputError, parse_operator

PICTURE = np.random.default_rng(0).integers(0, 65536, (7, 9, 3), np.uint16)


def picture(loaded):
    """MRC holds colours as a stack."""
    return np.moveaxis(loaded.array, 0, -1) if loaded.axes == "NYX" else loaded.array


def encoded(format):
    stream = io.BytesIO()
    write(stream, PICTURE, "YXC", format)
    return stream.getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_read_by_its_content_whatever_its_name(tmp_path, format):
    write(tmp_path / "frame.dat", PICTURE, "YXC", format)
    np.testing.assert_array_equal(picture(read(tmp_path / "frame.dat")), PICTURE, strict=True)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("opener", [io.BytesIO, tempfile.TemporaryFile, tempfile.SpooledTemporaryFile])
def test_streams_work_and_stay_open(format, opener):
    with opener() as stream:
        write(stream, PICTURE, "YXC", format)
        np.testing.assert_array_equal(picture(read(stream)), PICTURE)
        assert not stream.closed


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncation_is_refused_in_one_line(format):
    data = encoded(format)
    for length in range(0, len(data), max(1, len(data) // 150)):
        try:
            loaded = read(io.BytesIO(data[:length]), "frame")
        except InputError as error:
            assert re.fullmatch(r"frame: [^\n]+", str(error))
        else:  # only padding was lost
            np.testing.assert_array_equal(picture(loaded), PICTURE, err_msg=f"cut at {length}")


def test_a_missing_file_a_folder_and_an_unknown_type_are_named(tmp_path):
    (tmp_path / "notes.tif").write_text("not an image")
    for name, cause in [("gone.npy", "No such file"), (".", "directory"), ("notes.tif", "not a NumPy, .* CSV")]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_the_extension_picks_the_format():
    assert [format_of(name) for name in ("a.OME.TIF", "a.b.png", "a.npz:x.y")] == ["ome.tiff", "png", "npz"]
    assert all(format_of(f"result.{format}") == format for format in FORMATS)
    with pytest.raises(InputError, match=r"\.npy"):
        format_of("a.jpg")
    with pytest.raises(InputError, match="choose from"):
        write(io.BytesIO(), PICTURE, "YXC", "files")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "out.png"
    target.write_bytes(b"earlier")
    with pytest.raises(InputError):
        write(target, PICTURE, "ZYX", "png")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "pickled"),
        (np.array(["a"]), "not numbers"),
        (np.zeros((0, 3)), "no image"),
        (1.0, "no image"),
    ],
)
def test_only_arrays_of_numbers_are_read(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_big_endian_fortran_arrays_come_back_native(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(PICTURE.astype(">u2")))
    np.testing.assert_array_equal(read(tmp_path / "a.npy").array, PICTURE, strict=True)


def test_a_huge_header_is_refused_with_the_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (100_000, 100_000)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(InputError, match="100000×100000 samples, over the limit of 268,435,456"):
        read(tmp_path / "a.npz")


def test_an_archive_of_several_arrays_needs_a_key(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", frame=PICTURE, psf=np.ones((3, 3)))
    assert read(tmp_path / "a.npz:psf").array.shape == (3, 3)
    assert read(io.BytesIO((tmp_path / "a.npz").read_bytes()), "a.npz:psf").array.shape == (3, 3)
    for name in ("a.npz", "a.npz:other"):
        with pytest.raises(InputError, match=r"frame \(7×9×3\), psf \(3×3\)"):
            read(tmp_path / name)


def test_a_spec_finds_its_arrays_beside_itself(tmp_path):
    np.savez(tmp_path / "parts.npz", psf=np.eye(3), holes=np.eye(5))
    steps = [{"kind": "blur", "kernel": "parts.npz:psf"}, {"kind": "mask", "mask": "parts.npz:holes"}]
    (tmp_path / "operator.json").write_text(json.dumps({"kind": "chain", "steps": steps}))
    blur, mask = read_spec(tmp_path / "operator.json").steps
    assert (blur.kernel.shape, mask.mask.shape) == ((3, 3), (5, 5))
    (tmp_path / "parts.npz").unlink()
    with pytest.raises(InputError, match=r"parts\.npz: No such file"):
        read_spec(tmp_path / "operator.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"sigma": 1}', 'operator: needs a "kind", such as "blur"'),
        ('{"kind": "blur", "sigma": -1}', "operator.blur.sigma.0: Input should be greater than or equal to 0"),
        (
            '{"kind": "chain", "steps": []}',
            "operator.chain.steps: Tuple should have at least 1 item after validation, not 0",
        ),
    ],
)
def test_a_wrong_spec_is_told_its_one_cause(text, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}$"):
        parse_operator(text.encode())


def test_a_masked_array_in_a_spec_keeps_its_holes():
    kernel = Blur(kernel=np.ma.masked_equal([1, 9, 2], 9)).kernel
    np.testing.assert_array_equal(kernel, [1, np.nan, 2])


def test_libraries_load_on_use():
    code = "import sys, nullsight_core.formats; print({'tifffile', 'h5py', 'astropy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("format", ["tiff", "ome.tiff", "h5", "mat", "fits", "nii", "nii.gz"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("axes", ["YX", "ZYX", "NYX", "YXC", "CZYX", "TZCYX", "NCYX"])
def test_a_result_is_read_back_exactly(format, dtype, axes):
    shape = (2, 4, 3, 7, 3)[-len(axes) :]
    parts = np.random.default_rng(0).normal(size=(*shape, 2)).astype(np.float32)
    array = parts.view(dtype)[..., 0].copy()
    array.flat[1] = np.nan
    stream = io.BytesIO()
    write(stream, array, axes, format)
    loaded = read(stream)
    np.testing.assert_array_equal(loaded.array, array, strict=True)
    assert loaded.axes == axes


@pytest.mark.parametrize("format", FORMATS)
def test_a_signal_can_be_written_in_any_format(format):
    stream = io.BytesIO()
    write(stream, PICTURE[0, :, 0], "X", format)
    np.testing.assert_array_equal(read(stream).array.squeeze(), PICTURE[0, :, 0])


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("C:/scans/a.H5:/exchange/data", ("C:/scans/a.H5", "/exchange/data")),
        ("a.fits.gz:SCI,2", ("a.fits.gz", "SCI,2")),
        ("run 12:30.tif", ("run 12:30.tif", None)),
    ],
)
def test_a_key_follows_an_extension(name, parts):
    assert split_key(name) == parts


def test_a_key_is_never_ignored():
    with pytest.raises(InputError, match="holds one array"):
        read(io.BytesIO(encoded("npy")), "a.npy:psf")


def test_gzip_is_checked_and_only_for_the_formats_that_use_it():
    data = gzip.compress(encoded("mrc"))
    np.testing.assert_array_equal(picture(read(io.BytesIO(data))), PICTURE)
    with pytest.raises(InputError, match="CRC"):
        read(io.BytesIO(data[:-8] + bytes(4) + data[-4:]))
    with pytest.raises(InputError, match="unpack it"):
        read(io.BytesIO(gzip.compress(encoded("h5"))))


def test_a_kernel_is_turned_to_the_order_of_kernels(tmp_path):
    write(tmp_path / "psf.nii", PICTURE, "XYZ", "nii")
    (tmp_path / "operator.json").write_text('{"kind": "blur", "kernel": "psf.nii"}')
    np.testing.assert_array_equal(read_spec(tmp_path / "operator.json").kernel, PICTURE.T)


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "png"])
@pytest.mark.parametrize("dtype", [bool, np.float16, np.int64])
def test_a_type_that_a_format_lacks_is_widened(format, dtype):
    stream = io.BytesIO()
    write(stream, np.eye(4, 5, dtype=dtype), "YX", format)
    np.testing.assert_array_equal(read(stream).array, np.eye(4, 5))

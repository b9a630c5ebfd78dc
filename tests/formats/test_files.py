"""What holds for every format, and NumPy's own."""

import io
import json
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import pytest

from nullsight_core.formats import FORMATS, format_of, read, read_spec, write
from nullsight_core.schemas import InputError

PICTURE = np.random.default_rng(0).integers(0, 65536, (7, 9, 3), np.uint16)


def encoded(format):
    stream = io.BytesIO()
    write(stream, PICTURE, "YXC", format)
    return stream.getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_read_by_its_content_whatever_its_name(tmp_path, format):
    write(tmp_path / "frame.dat", PICTURE, "YXC", format)
    np.testing.assert_array_equal(read(tmp_path / "frame.dat").array, PICTURE, strict=True)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("opener", [io.BytesIO, tempfile.TemporaryFile, tempfile.SpooledTemporaryFile])
def test_streams_work_and_stay_open(format, opener):
    with opener() as stream:
        write(stream, PICTURE, "YXC", format)
        np.testing.assert_array_equal(read(stream).array, PICTURE)
        assert not stream.closed


@pytest.mark.parametrize("format", FORMATS)
def test_every_truncation_is_refused_in_one_line(format):
    data = encoded(format)
    for length in range(len(data) - 4):
        with pytest.raises(InputError, match=r"\Aframe: [^\n]+\Z"):
            read(io.BytesIO(data[:length]), "frame")


def test_a_missing_file_a_folder_and_an_unknown_type_are_named(tmp_path):
    (tmp_path / "notes.tif").write_text("not an image")
    for name, cause in [("gone.npy", "No such file"), (".", "directory"), ("notes.tif", "not a NumPy, TIFF")]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_the_extension_picks_the_format():
    assert [format_of(name) for name in ("a.OME.TIF", "a.b.png", "a.npz:x.y")] == ["tiff", "png", "npz"]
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


def test_libraries_load_on_use():
    code = "import sys, nullsight_core.formats; print({'tifffile', 'imagecodecs', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from nullsight_core.formats import read, write
from nullsight_core.schemas import InputError


def counts(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def saved(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return stream


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((10, 11), {}, "YX"),
        ((10, 11), {"byteorder": ">", "compression": "lzw"}, "YX"),
        ((10, 11), {"bigtiff": True}, "YX"),
        ((3, 10, 11), {"photometric": "minisblack"}, None),
        ((3, 10, 11), {"photometric": "minisblack", "metadata": None}, None),
        ((3, 10, 11), {"imagej": True, "metadata": {"axes": "ZYX"}}, "ZYX"),
        ((2, 5, 3, 10, 11), {"imagej": True, "metadata": {"axes": "TZCYX"}}, "TZCYX"),
        ((2, 5, 10, 11), {"ome": True, "metadata": {"axes": "CZYX"}}, "CZYX"),
        ((10, 11, 3), {"photometric": "rgb"}, "YXC"),
        ((3, 10, 11), {"photometric": "rgb", "planarconfig": "separate"}, "CYX"),
        ((4, 10, 11), {"photometric": "rgb", "planarconfig": "separate"}, None),
    ],
)
def test_axes_are_given_only_when_the_file_says(shape, options, axes):
    loaded = read(saved(counts(*shape), **options))
    np.testing.assert_array_equal(loaded.array, counts(*shape), strict=True)
    assert loaded.axes == axes


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.uint8])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("X", (9,)),
        ("YX", (1, 9)),
        ("YX", (7, 3)),
        ("XC", (9, 3)),
        ("YXC", (7, 9, 1)),
        ("YXC", (7, 9, 3)),
        ("YXC", (7, 9, 4)),
        ("CYX", (4, 7, 9)),
        ("ZYX", (3, 7, 3)),
        ("ZYX", (1, 7, 9)),
        ("NYX", (4, 7, 9)),
        ("YXZ", (7, 9, 4)),
        ("CZYX", (2, 3, 7, 9)),
        ("TZCYX", (2, 3, 4, 7, 9)),
        ("TYXC", (2, 7, 9, 3)),
    ],
)
def test_what_is_written_is_read_back(axes, shape, dtype):
    stream = io.BytesIO()
    write(stream, counts(*shape, dtype=dtype), axes, "tiff")
    loaded = read(stream)
    np.testing.assert_array_equal(loaded.array, counts(*shape, dtype=dtype), strict=True)
    assert loaded.axes == axes


def test_a_stack_is_written_as_an_imagej_hyperstack(tmp_path):
    write(tmp_path / "a.tif", counts(5, 2, 7, 9, dtype=np.float32), "ZCYX", "tiff")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.imagej_metadata["slices"], file.imagej_metadata["channels"]) == (5, 2)


@pytest.mark.parametrize(("samples", "kept", "axes"), [(4, np.s_[..., :3], "YXC"), (2, np.s_[..., 0], "YX")])
def test_alpha_is_dropped(tmp_path, samples, kept, axes):
    picture = counts(7, 9, samples, dtype=np.uint8)
    Image.fromarray(picture).save(tmp_path / "a.tif")
    loaded = read(tmp_path / "a.tif")
    np.testing.assert_array_equal(loaded.array, picture[kept], strict=True)
    assert loaded.axes == axes


@pytest.mark.parametrize("shape", [(7, 9), (5, 7, 9)])
def test_a_display_palette_leaves_the_counts(shape):
    green = (np.outer([0, 257, 0], np.arange(256))).astype(np.uint16)
    stack = counts(*shape, dtype=np.uint8)
    np.testing.assert_array_equal(read(saved(stack, photometric="palette", colormap=green)).array, stack)


def test_an_indexed_picture_gives_its_colours(tmp_path):
    picture = Image.fromarray(counts(7, 9, 3, dtype=np.uint8)).quantize(16)
    picture.save(tmp_path / "a.tif")
    np.testing.assert_array_equal(read(tmp_path / "a.tif").array, picture.convert("RGB"))


def test_frames_appended_one_at_a_time_are_a_stack(tmp_path):
    for frame in counts(5, 7, 9):
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").array, counts(5, 7, 9))


def test_a_thumbnail_is_skipped_but_a_second_image_is_refused(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, counts(20, 30))
    tifffile.imwrite(path, counts(5, 5), append=True, subfiletype=1)
    assert read(path).array.shape == (20, 30)
    tifffile.imwrite(path, counts(7, 9), append=True)
    with pytest.raises(InputError, match=r"0 \(20×30\), 1 \(7×9\)"):
        read(path)
    assert read(tmp_path / "a.tif:1").array.shape == (7, 9)


@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None}, {"metadata": None, "compression": "zlib"}, {"imagej": True}, {"ome": True}],
)
def test_a_truncated_stack_never_passes_for_a_shorter_one(options, caplog):
    stack = counts(5, 7, 9)
    data = saved(stack, **options).getvalue()
    for length in range(8, len(data), 7):
        try:
            loaded = read(io.BytesIO(data[:length]))
        except InputError:
            continue
        np.testing.assert_array_equal(loaded.array, stack, err_msg=f"cut at {length}")
    assert not caplog.records


def test_a_huge_header_is_refused_with_the_limit():
    stream = saved(counts(7, 9), metadata=None, compression="zlib")
    stream.seek(0)
    with tifffile.TiffFile(stream) as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(100_000)
    with pytest.raises(InputError, match="over the limit"):
        read(stream)


def test_other_files_named_by_ome_metadata_are_not_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("other.tif", counts(7, 9))
    description = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:a"><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" '
        'Type="uint16" SizeX="9" SizeY="7" SizeZ="2" SizeC="1" SizeT="1"><Channel SamplesPerPixel="1"/>'
        '<TiffData PlaneCount="1"/><TiffData FirstZ="1" PlaneCount="1">'
        '<UUID FileName="other.tif">urn:uuid:b</UUID></TiffData></Pixels></Image></OME>'
    )
    tifffile.imwrite("a.tif", counts(7, 9), description=description, metadata=None)
    assert tifffile.imread("a.tif").shape == (2, 7, 9)
    assert read(tmp_path / "a.tif").array.shape == (7, 9)


IMAGEJ = {"axes": "TZYX", "unit": "nm", "spacing": 500, "finterval": 3}
OME = {"axes": "TZYX", "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm", "TimeIncrement": 3}


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"imagej": True, "resolution": (1 / 100, 1 / 200), "metadata": IMAGEJ}, [3, 0.5, 0.2, 0.1]),
        ({"ome": True, "metadata": OME | {"PhysicalSizeY": 0.2, "PhysicalSizeX": 0.1}}, [3, 0.5, 0.2, 0.1]),
        ({"resolution": (1e5, 5e4), "resolutionunit": "CENTIMETER"}, [0.2, 0.1]),
        ({"resolution": (72, 72), "resolutionunit": "INCH"}, []),
    ],
)
def test_voxel_sizes_are_read_in_micrometres(options, steps):
    spacing = read(saved(counts(2, 5, 7, 9), **options)).metadata.spacing
    assert [each.step for each in spacing if each] == pytest.approx(steps)


def test_twelve_bits_are_kept():
    array = counts(8, 10) * 16
    stream = saved(array, metadata=None)
    stream.seek(0)
    with tifffile.TiffFile(stream) as file:
        page = file.pages[0]
        page.tags["BitsPerSample"].overwrite(12)
        page.tags["StripByteCounts"].overwrite(120)
    stream.seek(page.dataoffsets[0])
    stream.write(bytes.fromhex("".join(f"{value:03x}" for value in array.flat)))
    np.testing.assert_array_equal(read(stream).array, array, strict=True)

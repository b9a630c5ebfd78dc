import io
import struct

import numpy as np
import pytest
from PIL import Image

from nullsight_core.formats import check_writable, read, write
from nullsight_core.schemas import InputError

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
COLOURS = np.random.default_rng(0).integers(0, 256, (7, 9, 4), np.uint8)


def through_png(array, axes="YX"):
    stream = io.BytesIO()
    write(stream, array, axes, "png")
    return read(stream).array


@pytest.mark.parametrize(
    ("picture", "expected", "axes"),
    [
        (Image.fromarray(COLOURS), COLOURS[..., :3], "YXC"),
        (Image.fromarray(COLOURS[..., :2]), COLOURS[..., 0], "YX"),
        (Image.fromarray(RAMP).convert("P"), RAMP, "YX"),
        (Image.fromarray(RAMP > 99), (RAMP > 99) * np.uint8(255), "YX"),
        (Image.fromarray(RAMP * np.uint16(201)), RAMP * np.uint16(201), "YX"),
    ],
)
def test_pictures_saved_by_pillow(tmp_path, picture, expected, axes):
    picture.save(tmp_path / "a.png")
    loaded = read(tmp_path / "a.png")
    np.testing.assert_array_equal(loaded.array, expected, strict=True)
    assert loaded.axes == axes


@pytest.mark.parametrize(("scale", "expected"), [(1 / 255, RAMP), (1, RAMP), (16, RAMP * np.uint16(16))])
def test_a_result_keeps_its_scale_despite_ringing_and_holes(scale, expected):
    result = RAMP * np.float32(scale)
    result[0, 0], result[0, 1], result[-1, -1] = -20 * scale, np.nan, 290 * scale
    written = through_png(result)
    np.testing.assert_array_equal(written[1:-1], expected[1:-1], strict=True)
    assert written[0, 0] == written[0, 1] == 0
    assert written[-1, -1] >= expected[-1, -1]


@pytest.mark.parametrize("result", [RAMP * 1e-6, RAMP * 1e4, RAMP - 128.0, RAMP * 1j])
def test_other_scales_are_stretched_and_complex_gives_magnitude(result):
    np.testing.assert_array_equal(through_png(result), RAMP, strict=True)


@pytest.mark.parametrize(("value", "grey"), [(0, 0), (np.nan, 0), (0.2, 51), (1.0001, 255), (100, 100)])
def test_a_constant_stays_constant(value, grey):
    np.testing.assert_array_equal(through_png(np.full((3, 4), value, np.float32)), np.full((3, 4), grey))


def test_axes_are_put_in_picture_order():
    planar = COLOURS[..., :3].transpose(2, 0, 1)[None]
    np.testing.assert_array_equal(through_png(planar, "TCYX"), COLOURS[..., :3])


@pytest.mark.parametrize(("shape", "axes"), [((3, 7, 9), "ZYX"), ((7, 9, 4), "YXC"), ((2, 7, 9, 3), None)])
def test_stacks_and_other_channel_counts_are_refused(shape, axes):
    with pytest.raises(InputError, match="use TIFF"):
        check_writable(shape, axes, "png")


def test_a_huge_header_is_refused_with_the_limit():
    stream = io.BytesIO()
    write(stream, RAMP, "YX", "png")
    struct.pack_into(">II", stream.getbuffer(), 16, 100_000, 100_000)
    with pytest.raises(InputError, match="over the limit"):
        read(stream)


def test_an_animation_does_not_pass_for_its_first_frame(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.png", save_all=True, append_images=[Image.fromarray(RAMP.T)])
    with pytest.raises(InputError, match="animated"):
        read(tmp_path / "a.png")

"""JPEG, with its rows as they are stored."""

from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from nullsight_core.formats.base import Loaded, check_header
from nullsight_core.schemas import InputError


def read(stream: BinaryIO, key: str | None) -> Loaded:
    try:
        picture = JpegImageFile(stream)
    except Image.DecompressionBombError:  # Pillow's own limit is a global, and so not ours to raise
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"declares a size over the limit of {limit:,} pixels for a JPEG file") from None
    grey = picture.mode == "L"
    check_header((picture.height, picture.width) + (() if grey else (3,)), np.dtype(np.uint8))
    return Loaded(np.array(picture), "YX") if grey else Loaded(np.array(picture.convert("RGB")), "YXC")

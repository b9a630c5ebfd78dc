"""JPEG, with its rows as they are stored."""

from typing import BinaryIO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from nullsight_core.formats.base import Loaded, check_header


def read(stream: BinaryIO, key: str | None) -> Loaded:
    picture = JpegImageFile(stream)  # `Image.open` would apply a size limit of its own
    grey = picture.mode == "L"
    check_header((picture.height, picture.width) + (() if grey else (3,)), np.dtype(np.uint8))
    return Loaded(np.array(picture), "YX") if grey else Loaded(np.array(picture.convert("RGB")), "YXC")

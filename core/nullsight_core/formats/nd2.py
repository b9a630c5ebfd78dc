"""Nikon ND2. Stage positions are separate items."""

from typing import Any, BinaryIO, cast

import nd2

from nullsight_core.formats.base import Borrowed, Loaded, check_header, name_axes, spaced, spacing

_LETTERS = {**{letter: letter for letter in "ZYXCT"}, "S": "C", "P": "N"}


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with nd2.ND2File(cast(Any, Borrowed(stream))) as file:
        check_header(file.shape, file.dtype)
        channels: Any = file.metadata.channels
        # The library gives 1 µm for an axis that was never calibrated.
        calibrated = channels[0].volume.axesCalibrated if channels else ()
        sizes = zip("XYZ", file.voxel_size(), calibrated, strict=False)
        spacings = {letter: spacing(size, "µm") for letter, size, known in sizes if known}
        for loop in file.experiment:
            if loop.type == "TimeLoop":
                spacings["T"] = spacing(loop.parameters.periodMs, "ms")
        return Loaded(file.asarray(), name_axes(file.sizes, _LETTERS), spaced(file.sizes, spacings))

"""An array as a file to download."""

import asyncio
from collections.abc import AsyncIterator
from io import BytesIO
from typing import Any

import numpy as np
from fastapi import Response
from fastapi.responses import StreamingResponse
from numpy.lib import format as npy_format
from pydantic import Field

from nullsight_core import formats
from nullsight_core.schemas import InputError, Strict

ARRAY_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in formats.FORMATS.values()}}
}
_CHUNK = 2**22  # the server would copy a whole file into its own buffer


class Download(Strict):
    format: str = Field("npy", max_length=255)
    """A format's name, or a file extension."""


def download(stem: str, content: formats.Loaded, wanted: Download) -> Response:
    """`stem` goes into a header, so it is made of ids and never of a user's text."""
    format = _format(wanted.format)
    pieces = _encode(content, format)
    size, media_type = sum(map(len, pieces)), formats.FORMATS[format]
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"', "Content-Length": str(size)}
    if size <= _CHUNK:
        return Response(b"".join(pieces), headers=headers, media_type=media_type)
    return StreamingResponse(_chunks(pieces), headers=headers, media_type=media_type)


def _encode(content: formats.Loaded, format: str) -> list[memoryview]:
    stream = BytesIO()
    if format == "npy":  # a header and then the array's own memory, with no copy
        array = np.ascontiguousarray(content.array)
        npy_format.write_array_header_1_0(stream, npy_format.header_data_from_array_1_0(array))
        return [stream.getbuffer(), array.reshape(-1).view(np.uint8).data]
    formats.write(stream, content.array, content.axes, format, content.metadata)
    return [stream.getbuffer()]


async def _chunks(pieces: list[memoryview]) -> AsyncIterator[memoryview]:
    for piece in pieces:
        for start in range(0, len(piece), _CHUNK):
            yield piece[start : start + _CHUNK]
            await asyncio.sleep(0)  # or a fast client would hold up all others


def _format(name: str) -> str:
    try:
        return name if name in formats.FORMATS else formats.format_of(f"result.{name}")
    except InputError:
        raise InputError(f"format: {name!r} is not one of {', '.join(formats.FORMATS)}") from None

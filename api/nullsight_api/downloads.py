"""An array as a file to download."""

from io import BytesIO
from typing import Any

from fastapi import Response
from fastapi.responses import StreamingResponse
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
    stream = BytesIO()
    formats.write(stream, content.array, content.axes, format, content.metadata)
    data, media_type = stream.getbuffer(), formats.FORMATS[format]
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"', "Content-Length": str(len(data))}
    if len(data) <= _CHUNK:
        return Response(data, headers=headers, media_type=media_type)
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    return StreamingResponse(chunks, headers=headers, media_type=media_type)


def _format(name: str) -> str:
    try:
        return name if name in formats.FORMATS else formats.format_of(f"result.{name}")
    except InputError:
        raise InputError(f"format: {name!r} is not one of {', '.join(formats.FORMATS)}") from None

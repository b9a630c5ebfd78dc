"""An array as a file to download."""

from io import BytesIO
from typing import Any

from fastapi import Response
from pydantic import Field

from nullsight_core import formats
from nullsight_core.schemas import Array, InputError, Strict

ARRAY_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in formats.FORMATS.values()}}
}


class Download(Strict):
    format: str = Field("npy", max_length=255)
    """A format's name, or a file extension."""


def download(stem: str, array: Array, axes: str | None, wanted: Download) -> Response:
    """`stem` goes into a header, so it is made of ids and never of a user's text."""
    format = _format(wanted.format)
    stream = BytesIO()
    formats.write(stream, array, axes, format)
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"'}
    return Response(stream.getbuffer(), headers=headers, media_type=formats.FORMATS[format])


def _format(name: str) -> str:
    try:
        return name if name in formats.FORMATS else formats.format_of(f"result.{name}")
    except InputError:
        raise InputError(f"format: {name!r} is not one of {', '.join(formats.FORMATS)}") from None

"""Reading request bodies. Routes do this themselves, since FastAPI would read one before checking the key."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from fastapi import HTTPException, Request
from starlette.datastructures import FormData, UploadFile
from starlette.types import Message

from nullsight_core.schemas import InputError, parse_json

MAX_JSON = 32 * 2**20  # JSON is parsed in memory; larger arrays travel as files
MAX_PARTS = 64
IN_MEMORY = 2**20  # a longer upload goes to a temporary file, which has no name and so cannot be left behind
_GATHERED = 2**20  # bytes; memory against the trips to a thread, which writes each piece to disk
_JSON_FIELDS = frozenset({"operator", "spec", "options"})
_ARRAY_FIELDS = frozenset({"measurement", "reference"})


@dataclass(frozen=True)
class Body:
    """JSON or a form, alike. A field that came as a file of numbers holds its `UploadFile`."""

    fields: dict[str, Any]
    side_files: list[tuple[str, UploadFile]] = field(default_factory=list)
    """The other files of a form, each with the name of its field."""

    def uploads(self) -> list[UploadFile]:
        values = (*self.fields.values(), *(upload for _, upload in self.side_files))
        return [value for value in values if isinstance(value, UploadFile)]


def _too_long(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is over this server's limit of {limit:,} bytes")


def declared_size(request: Request, limit: int) -> int:
    if (size := int(request.headers.get("content-length", 0))) > limit:
        raise _too_long(limit)
    return size


def limited(request: Request, limit: int) -> Request:
    """The request, with a body that refuses to be longer than `limit` bytes."""
    declared_size(request, limit)
    received = 0

    async def receive() -> Message:
        nonlocal received
        pieces, enough = [], received + _GATHERED
        while (message := await request.receive())["type"] == "http.request":
            pieces.append(message.get("body", b""))
            received += len(pieces[-1])
            if received > limit:
                raise _too_long(limit)
            if received >= enough or not message.get("more_body"):
                return {**message, "body": b"".join(pieces)}
        return message

    return Request(request.scope, receive)


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@asynccontextmanager
async def reading(request: Request, limit: int) -> AsyncIterator[Body]:
    if is_form(request):
        parsing = limited(request, limit).form(max_files=MAX_PARTS, max_fields=MAX_PARTS, max_part_size=MAX_JSON)
        async with parsing as form:
            yield await _from_form(form)
    else:
        async with reading_json(request, limit) as body:
            yield body


@asynccontextmanager
async def reading_json(request: Request, limit: int) -> AsyncIterator[Body]:
    if is_form(request):
        raise HTTPException(415, "send JSON that names files by the ids that POST /v1/files gives")
    yield Body(_object(await limited(request, min(limit, MAX_JSON)).body(), "body"))


@asynccontextmanager
async def receiving(request: Request, limit: int, name: str) -> AsyncIterator[UploadFile]:
    """A body that is a file."""
    if is_form(request):
        raise HTTPException(415, "send the file itself as the body, as curl does with --data-binary @FILE")
    with SpooledTemporaryFile(IN_MEMORY) as spool:
        upload = UploadFile(cast(BinaryIO, spool), size=0, filename=name)
        async for chunk in limited(request, limit).stream():
            await upload.write(chunk)
        await upload.seek(0)
        yield upload


async def _from_form(form: FormData) -> Body:
    body = Body({})
    for name, value in form.multi_items():
        if isinstance(value, UploadFile) and name not in _JSON_FIELDS | _ARRAY_FIELDS:
            body.side_files.append((name, value))
        elif name in body.fields:
            raise InputError(f"{name}: given twice")
        else:
            body.fields[name] = await _json_field(name, value) if name in _JSON_FIELDS else value
    return body


async def _json_field(name: str, value: UploadFile | str) -> object:
    if isinstance(value, str):
        is_json = name != "operator" or value.lstrip().startswith("{")  # or else a stored operator's name
        return _object(value.encode(), name) if is_json else value
    if (value.size or 0) > MAX_JSON:
        raise InputError(f"{name}: over {MAX_JSON:,} bytes of JSON; send its arrays as files")
    return _object(await value.read(), name)


def _object(document: bytes, name: str) -> dict[str, Any]:
    value = parse_json(document, name)
    if not isinstance(value, dict):
        raise InputError(f"{name}: must be a JSON object")
    return value

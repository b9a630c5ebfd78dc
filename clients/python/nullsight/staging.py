"""Files that are uploaded one by one for a single request, because a form would not hold them all."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from nullsight.errors import RequestError
from nullsight.transport import Transport, once, route
from nullsight.uploads import Source, Uploads
from nullsight_core.schemas import Array, InputError, OperatorSpec
from nullsight_core.schemas.jobs import FILE_ID, FileInfo

_AT_ONCE = 4  # hides the network's delay and the server's flushes to disk


def upload(transport: Transport, source: Source, name: str = "array") -> FileInfo:
    """`name` is what to call an array."""
    with Uploads() as uploads:
        name, stream = uploads.open_alone(name, source)
        return transport.ask(FileInfo, "POST", route("files"), params={"name": name}, content=stream, headers=once())


class Staging:
    """When the block ends, it deletes the uploads that `ids` still lists."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._known: dict[str | int, tuple[Source, str]] = {}
        self.ids: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A job that was accepted after all holds its files, and the server then refuses to delete them.
        with suppress(RequestError):
            for file_id in self.ids:
                self._transport.send("DELETE", route("files", file_id), patience=0)

    def add(self, name: str, source: Source) -> str:
        """The file's id. What is named twice goes up once."""
        if isinstance(source, str) and FILE_ID.fullmatch(source):
            return source
        identity = os.fspath(source) if isinstance(source, str | os.PathLike) else id(source)
        if identity in self._known:
            return self._known[identity][1]
        self.ids.append(file_id := upload(self._transport, source, name).id)
        self._known[identity] = source, file_id  # the source is kept, or another could get its `id`
        return file_id

    def add_all(self, sources: Mapping[str, Source]) -> dict[str, str]:
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            return dict(zip(sources, pool.map(self.add, sources, sources.values()), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)

    def add_operator(self, operator: OperatorSpec | str) -> object:
        """As JSON values: a spec with ids in place of its arrays, or a stored operator's name."""

        def add_array(field: str, value: Array | str) -> str:
            try:
                return self.add(field, value)
            except InputError as error:
                raise InputError(f"operator.{error}") from None

        return operator if isinstance(operator, str) else operator.map_arrays(add_array).model_dump(mode="json")

"""Named bytes, in a folder or in an S3 bucket. A name holds a whole file or nothing."""

import errno
import os
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import fsspec

from nullsight_core.settings import Settings

PARTIAL = ".partial"
RESERVE = 64 * 2**20  # bytes left free, since even a deletion needs room in the database
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PART_BYTES = 16 * 2**20  # memory against the number of requests for a large object
# The library has a few tries of its own on top of these.
_S3_CLIENT = {"connect_timeout": 5, "read_timeout": 60, "retries": {"max_attempts": 1}}


class StorageError(Exception):
    """The storage is out of reach, or refuses. It may pass."""


class StorageFullError(StorageError):
    def __init__(self) -> None:
        super().__init__("the server's disk is full; delete what you no longer need, or tell its operator")


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


class Entry(NamedTuple):
    name: str
    size: int
    modified: float


class Storage(ABC):
    """A name that is not there raises `FileNotFoundError`, and any other failure `StorageError`."""

    _failures: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, files: Any, root: str) -> None:
        self._files = files
        self._root = root

    @contextmanager
    def reading(self, name: str) -> Iterator[BinaryIO]:
        with self._explaining(), self._files.open(self._path(name), "rb") as source:
            yield source

    @contextmanager
    def writing(self, name: str, durable: bool = True) -> Iterator[BinaryIO]:
        """The name gets its new content when the block ends well."""
        with self._explaining(), self._writing(self._path(name), durable) as target:
            yield target

    def read(self, name: str) -> bytes:
        with self._explaining():
            return self._files.cat_file(self._path(name))

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as target:
            target.write(data)

    def size(self, name: str) -> int | None:
        with suppress(FileNotFoundError), self._explaining():
            return self._files.size(self._path(name))
        return None

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._explaining():
            self._files.rm_file(self._path(name))

    def remove_folder(self, name: str) -> None:
        with suppress(FileNotFoundError), self._explaining():
            self._files.rm(self._path(name), recursive=True)

    def entries(self, folder: str) -> list[Entry]:
        """Everything under a folder, at any depth."""
        with self._explaining():
            found = self._files.find(self._path(folder), detail=True)
        return [
            Entry(path.removeprefix(f"{self._root}/"), info["size"], self._modified(info))
            for path, info in found.items()
        ]

    def create(self) -> None:
        """Make the folder or the bucket, unless it is there."""
        with self._explaining():
            if not self._files.exists(self._root.partition("/")[0] or self._root):
                self._files.makedirs(self._root, exist_ok=True)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except self._failures as error:
            if is_disk_full(error):
                raise StorageFullError from error
            raise StorageError(f"the storage failed: {error or type(error).__name__}") from error

    @abstractmethod
    def _writing(self, path: str, durable: bool) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def _modified(self, info: dict[str, Any]) -> float: ...


class Folder(Storage):
    def __init__(self, root: Path) -> None:
        super().__init__(fsspec.filesystem("file"), str(root.resolve()))

    def remove(self, name: str) -> None:
        super().remove(name)
        super().remove(name + PARTIAL)  # of a writer that was killed

    @contextmanager
    def _writing(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        partial = Path(path + PARTIAL)
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(exist_ok=False)
        except FileExistsError:  # a retry, while the original is still writing the same bytes
            partial = Path(f"{path}.{secrets.token_hex(4)}{PARTIAL}")
        try:
            with partial.open("wb") as target:
                yield target
                if durable:
                    target.flush()
                    os.fsync(target.fileno())
            disk = shutil.disk_usage(partial.parent)
            if disk.free < min(RESERVE, disk.total // 20):
                raise StorageFullError
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        if durable:  # or a power cut could undo the renaming, after the database has learned of it
            folder = os.open(partial.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _modified(self, info: dict[str, Any]) -> float:
        return info["mtime"]


class Bucket(Storage):
    def __init__(self, url: str, key: str, secret: str, endpoint: str | None, region: str) -> None:
        from aiohttp import ClientError as HttpError
        from botocore.exceptions import BotoCoreError, ClientError

        files = fsspec.filesystem(
            "s3",
            key=key,
            secret=secret,
            endpoint_url=endpoint,
            client_kwargs={"region_name": region},
            config_kwargs=_S3_CLIENT,
            default_block_size=_PART_BYTES,
            use_listings_cache=False,  # other machines write here too
        )
        super().__init__(files, url.removeprefix("s3://").strip("/"))
        self._failures = (OSError, BotoCoreError, ClientError, HttpError, fsspec.FSTimeoutError)

    @contextmanager
    def _writing(self, path: str, durable: bool) -> Iterator[BinaryIO]:
        target = self._files.open(path, "wb")
        try:
            yield target
            target.close()
        except BaseException:
            target.closed = True  # closing, even by the garbage collector, would store the half that was written
            with suppress(*self._failures):
                target.discard()
            raise

    def _modified(self, info: dict[str, Any]) -> float:
        return info["LastModified"].timestamp()


def open_storage(settings: Settings) -> Storage:
    if settings.storage_url and settings.s3_access_key and settings.s3_secret_key:
        url, key, secret = (
            value.get_secret_value() for value in (settings.storage_url, settings.s3_access_key, settings.s3_secret_key)
        )
        return Bucket(url, key, secret, settings.s3_endpoint, settings.s3_region)
    return Folder(settings.folder("arrays"))

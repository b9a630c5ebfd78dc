"""Finding the files of a folder that have stopped changing."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int]
"""A file's size, and the time it was last written in nanoseconds."""

# What programs call a file until they rename it, and what file managers leave behind.
_NEVER = ("*.tmp", "*.temp", "*.part", "*.partial", "*.filepart", "*.crdownload", "*~", "thumbs.db", "desktop.ini")
_BLOCK = 2**20


def stamp_of(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def digest_of(path: Path, size: int) -> str:
    """SHA-256 of the first `size` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(min(_BLOCK, size)):
            digest.update(block)
            size -= len(block)
    return digest.hexdigest()


class Folder:
    """It is listed again and again, since a network share sends no notice of another machine's writes."""

    def __init__(self, root: Path, patterns: Sequence[str], recursive: bool, settle: float, skip: Path) -> None:
        self.root = root
        self._patterns = [pattern.lower() for pattern in patterns] or ["*"]
        self._recursive = recursive
        self._settle = settle
        self._skip = skip
        self._seen: dict[Path, tuple[Stamp, float]] = {}
        self.unsettled = 0

    def settled(self) -> dict[Path, Stamp]:
        """The files that have been the same for `settle` seconds, oldest first.

        The time is this process's own, since the clock that dates the files may be another machine's.
        """
        seen, ready = {}, {}
        for path in self._list(self.root):
            if (stamp := stamp_of(path)) and stamp[0]:
                before, since = self._seen.get(path, (None, 0.0))
                seen[path] = (stamp, since if stamp == before else time.monotonic())
                if stamp == before and time.monotonic() - since >= self._settle:
                    ready[path] = stamp
        self._seen, self.unsettled = seen, len(seen) - len(ready)
        return dict(sorted(ready.items(), key=lambda item: item[1][1]))

    def _list(self, folder: Path) -> Iterator[Path]:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith((".", "~"))]
        for entry in entries:
            path = Path(entry.path)
            if entry.is_file() and self._wanted(entry.name.lower()):
                yield path
            elif self._recursive and entry.is_dir(follow_symlinks=False) and path != self._skip:
                with suppress(FileNotFoundError, PermissionError):  # such as a drive's lost+found
                    yield from self._list(path)

    def _wanted(self, name: str) -> bool:
        wanted = any(fnmatchcase(name, pattern) for pattern in self._patterns)
        return wanted and not any(fnmatchcase(name, pattern) for pattern in _NEVER)

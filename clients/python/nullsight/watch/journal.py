"""What a watcher has done so far, kept beside its results so that it outlives the process."""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from nullsight_core.schemas import InputError

HIDDEN = ".nullsight-watch"


def new_token() -> str:
    return secrets.token_hex(16)


@dataclass
class Entry:
    """One content of one file. Each step is written here before it is taken, and can be taken twice."""

    path: str
    size: int = 0
    written: int = 0
    digest: str = ""
    state: Literal["unsent", "sent", "saved", "failed"] = "unsent"
    key: str = field(default_factory=new_token)
    """The Idempotency-Key, which makes a submission that is repeated find its job."""
    job: str = ""
    stem: str = ""
    """The name of its result and report within the output folder, less their extensions."""
    suffix: str = ""
    id: str = field(default_factory=new_token)


class Journal:
    """SQLite gives atomic writes, and a lock that ends with the process, on every system."""

    def __init__(self, out: Path) -> None:
        self._path = out / HIDDEN / "journal.sqlite"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._database = sqlite3.connect(self._path, timeout=0, isolation_level=None)
            try:
                self._database.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                    "CREATE TABLE IF NOT EXISTS entries (id TEXT PRIMARY KEY, entry TEXT NOT NULL); COMMIT;"
                )
                rows = self._database.execute("SELECT entry FROM entries ORDER BY rowid").fetchall()
            except sqlite3.Error:
                self.close()
                raise
        self.entries = [Entry(**json.loads(text)) for (text,) in rows]
        self.drafts = self._path.with_name("drafts")
        shutil.rmtree(self.drafts, ignore_errors=True)  # what a killed watcher was downloading
        self.drafts.mkdir(exist_ok=True)

    def write(self, entry: Entry) -> None:
        statement = "INSERT INTO entries VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET entry = excluded.entry"
        with self._explained():
            self._database.execute(statement, (entry.id, json.dumps(asdict(entry))))

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"{self._path.parents[1]}: another watcher is saving its results there") from None
            raise InputError(f"{self._path}: {error}") from None

"""A backup is a folder: the database's rows at one moment, as lines of JSON, beside the files that they name.

It does not depend on the kind of database or storage, so it also moves a server from one kind to the other.
"""

import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from alembic.migration import MigrationContext
from sqlalchemy import Connection, Engine, Table, delete, func, insert, select, update

from nullsight_core.schemas import InputError
from nullsight_core.store import Store, tables
from nullsight_core.store.blobs import CHUNK, KEPT
from nullsight_core.store.storage import Folder, Storage
from nullsight_core.store.upkeep import needed_names

ROWS = "database.jsonl.gz"
_OWNER = "instance"
_TABLES = {table.name: table for table in tables.metadata.sorted_tables if table is not tables.workers}
_NAME = re.compile(rf"({'|'.join(KEPT)})/\w[\w.]*")
_BATCH = 500
_SNAPSHOT = {
    "sqlite": "BEGIN",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0",
}


class Copied(NamedTuple):
    files: int
    new: int
    lost: list[str]
    """What the database names, but the source does not have."""


def back_up(store: Store, folder: Path) -> Copied:
    """Safe while the server runs. Into the folder of an earlier backup, it copies only what is new."""
    target = _claim(folder, store.instance())
    source, draft = store.blobs.storage, f"{ROWS}.new"
    copied, missing = 0, set[str]()
    # A file may be deleted after its row was read. The rows are then read again, until they agree with the files.
    while True:
        with _snapshot(store.engine) as connection:
            names = list(needed_names(connection))
            _dump(connection, target, draft, names)
        new, absent = _copy(source, target, names)
        copied += new
        if absent <= missing:
            break
        missing = absent
    (folder / draft).replace(folder / ROWS)
    for name in {entry.name for kept in KEPT for entry in target.entries(kept)} - set(names):
        target.remove(name)
    return Copied(len(names), copied, sorted(absent))


def restore(store: Store, folder: Path) -> Copied:
    """Into a server with no jobs, files, operators or models. Its keys give way to the backup's."""
    if not (folder / ROWS).is_file():
        raise InputError(f"{folder}: is not a backup, since it has no {ROWS}")
    try:
        with gzip.open(folder / ROWS) as lines:
            header = json.loads(next(lines))
            with store.engine.connect() as connection:
                _check_restorable(connection, header["revision"])
            store.blobs.storage.create()
            new, absent = _copy(Folder(folder), store.blobs.storage, header["names"])
            with store.engine.begin() as connection:
                _check_restorable(connection, header["revision"])
                _load(connection, map(json.loads, lines))
    except (gzip.BadGzipFile, zlib.error, EOFError, json.JSONDecodeError, StopIteration) as error:
        raise InputError(f"{folder / ROWS}: is damaged ({error})") from None
    store.blobs.mark(store.instance())
    return Copied(len(header["names"]), new, sorted(absent))


def _claim(folder: Path, instance: str) -> Folder:
    """Refuse a folder that holds anything but this server's backup, since a backup removes what is stale."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    owner = folder / _OWNER
    if all(path.name == "lost+found" for path in folder.iterdir()):
        owner.write_text(instance)
    elif not owner.is_file() or owner.read_text(errors="replace") != instance:
        raise InputError(f"{folder}: is neither empty nor a backup of this server")
    return Folder(folder)


@contextmanager
def _snapshot(engine: Engine) -> Iterator[Connection]:
    with engine.connect() as connection:
        connection.exec_driver_sql(_SNAPSHOT[engine.dialect.name])
        yield connection


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _dump(connection: Connection, target: Storage, name: str, names: list[str]) -> None:
    with target.writing(name) as stream, gzip.open(stream, "wt", compresslevel=3) as lines:
        print(json.dumps({"revision": _revision(connection), "names": names}), file=lines)
        for table in _TABLES.values():
            for row in connection.execute(select(table).execution_options(yield_per=_BATCH)):
                print(json.dumps([table.name, row._asdict()]), file=lines)


def _copy(source: Storage, target: Storage, names: Iterable[str]) -> tuple[int, set[str]]:
    """Return how many were copied, and those that the source lacks. A name's content never changes."""
    present = {entry.name for kept in KEPT for entry in target.entries(kept)}
    new, absent = 0, set()
    for name in names:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} is not the name of a stored file")
        if name not in present:
            try:
                with source.reading(name) as original, target.writing(name) as copy:
                    shutil.copyfileobj(original, copy, CHUNK)
                new += 1
            except FileNotFoundError:
                absent.add(name)
    return new, absent


def _check_restorable(connection: Connection, revision: str) -> None:
    if revision != _revision(connection):
        raise InputError("the backup is of another version of nullsight; restore it with that version, then upgrade")
    for table in (tables.jobs, tables.files, tables.operators, tables.models):
        if connection.execute(select(table.c.number).limit(1)).first():
            raise InputError(f"this server already has {table.name}; restore into an empty database")


def _load(connection: Connection, lines: Iterator[tuple[str, dict[str, Any]]]) -> None:
    for table in reversed(_TABLES.values()):
        connection.execute(delete(table))
    for name, group in groupby(lines, key=lambda line: line[0]):
        while rows := [row for _, row in islice(group, _BATCH)]:
            connection.execute(insert(_TABLES[name]), rows)
        _resume_numbers(connection, _TABLES[name])
    connection.execute(update(tables.jobs).filter_by(status="running").values(status="queued", progress=None))


def _resume_numbers(connection: Connection, table: Table) -> None:
    if "number" in table.c and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, "number")
        connection.execute(select(func.setval(sequence, func.max(table.c.number))))

"""Connecting to the database, and bringing it up to date."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from alembic import command
from alembic.config import Config
from pydantic_core import from_json
from sqlalchemy import URL, Connection, Engine, Executable, create_engine, event, exc, extract, func, make_url

from nullsight_core.settings import Settings

OUTAGE = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""What a database raises while it is down, restarting, full or overrun."""
NOW = extract("epoch", func.now())
"""The database's clock, the only one that all machines share."""

# Every process migrates as it starts, so they take turns. The number is arbitrary.
_MIGRATION_LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(7310593)",
}
# Without these, a connection to a host that has vanished waits for a quarter of an hour or more.
_NETWORK = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_POSTGRES_DISK_FULL = "53100"


class Database:
    def __init__(self, settings: Settings) -> None:
        self.engine = _connect(settings, pre_ping=True)
        # Reads have their own connections, with neither a ping nor a transaction: one round trip in place of four.
        self._reader = _connect(settings, pre_ping=False, isolation_level="AUTOCOMMIT")

    def begin(self) -> AbstractContextManager[Connection]:
        return self.engine.begin()

    def rows(self, query: Executable, values: Mapping[str, object] | None = None) -> Sequence[Any]:
        """A read that stands alone."""
        try:
            return self._read(query, values)
        except exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
        return self._read(query, values)  # the database has restarted, and the pool has dropped its old connections

    def scalar(self, query: Executable) -> Any:
        """The first value of such a read, or None."""
        return next((row[0] for row in self.rows(query)), None)

    def migrate(self) -> None:
        with self.begin() as connection:
            connection.exec_driver_sql(_MIGRATION_LOCK[self.engine.dialect.name])
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "nullsight_core.store:migrations")
            command.upgrade(config, "head")

    def close(self) -> None:
        self.engine.dispose()
        self._reader.dispose()

    def _read(self, query: Executable, values: Mapping[str, object] | None) -> Sequence[Any]:
        with self._reader.connect() as connection:
            return connection.execute(query, values).all()


def _connect(settings: Settings, pre_ping: bool, **options: Any) -> Engine:
    if settings.database_url:
        url = make_url(settings.database_url.get_secret_value())
    else:
        url = URL.create("sqlite", database=str(settings.folder("database") / "nullsight.db"))
    is_sqlite = url.drivername == "sqlite"
    if not is_sqlite:
        url = url.set(drivername="postgresql+psycopg", query=_NETWORK | dict(url.query))
    engine = create_engine(
        url,
        pool_pre_ping=pre_ping and not is_sqlite,
        pool_size=5,
        max_overflow=15,
        hide_parameters=True,  # errors reach the log
        json_deserializer=from_json,
        **options,
    )
    event.listen(engine, "connect", _configure_sqlite if is_sqlite else partial(_configure_postgres, settings.lease))
    return engine


def cause_of(error: Exception) -> str:
    """The driver's own words, on one line."""
    return " ".join(str(getattr(error, "orig", None) or error).split())


def is_database_full(error: Exception) -> bool:
    cause = getattr(error, "orig", None)
    return getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or (
        getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
    )


def _configure_postgres(lease: float, connection: Any, _record: object) -> None:
    # A process that freezes within a transaction would hold its rows, and so the queue, for as long as it sleeps.
    connection.execute(f"SET idle_in_transaction_session_timeout = {round(1000 * max(lease, 5))}")
    connection.commit()


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")

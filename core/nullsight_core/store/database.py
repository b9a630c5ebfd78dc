"""Connecting, migrating, and what the queries of every resource share."""

import hashlib
import json
import sqlite3
import uuid
from functools import cache, partial
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from pydantic import BaseModel
from pydantic_core import from_json
from sqlalchemy import URL, Engine, Row, Select, Table, create_engine, event, exc, extract, func, make_url, select

from nullsight_core.schemas.jobs import Page
from nullsight_core.settings import Settings

Model = TypeVar("Model", bound=BaseModel)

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


class NotFoundError(Exception):
    """The project has no such thing."""


class ConflictError(Exception):
    """The request is well formed, but what is stored rules it out."""


def connect(settings: Settings) -> Engine:
    if settings.database_url:
        url = make_url(settings.database_url.get_secret_value())
    else:
        url = URL.create("sqlite", database=str(settings.folder("database") / "nullsight.db"))
    is_sqlite = url.drivername == "sqlite"
    if not is_sqlite:
        url = url.set(drivername="postgresql+psycopg", query=_NETWORK | dict(url.query))
    engine = create_engine(
        url,
        pool_pre_ping=not is_sqlite,
        pool_size=10,
        max_overflow=30,
        hide_parameters=True,  # errors reach the log
        json_deserializer=from_json,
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


def migrate(engine: Engine) -> None:
    with engine.begin() as connection:
        connection.exec_driver_sql(_MIGRATION_LOCK[engine.dialect.name])
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "nullsight_core.store:migrations")
        command.upgrade(config, "head")


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def select_records(table: Table, model: type[BaseModel], project: object) -> Select[Any]:
    """Select the columns that `model` shows, from one project's rows."""
    return select(*(table.c[name] for name in model.model_fields)).where(table.c.project == project)


@cache
def _fields(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(model.model_fields)


def to_record(model: type[Model], row: Row[Any]) -> Model:
    """From a row that begins with the columns of `select_records`."""
    return model.model_validate(dict(zip(_fields(model), row, strict=False)))


def read_one(engine: Engine, query: Select[Any], model: type[Model], missing: str) -> Model:
    with engine.connect() as connection:
        row = connection.execute(query.limit(1)).first()
    if row is None:
        raise NotFoundError(missing)
    return to_record(model, row)


def read_page(
    engine: Engine, table: Table, query: Select[Any], model: type[Model], limit: int, cursor: int | None
) -> Page[Model]:
    """Page by row number, which neither repeats nor skips rows as others arrive."""
    number = table.c.number
    if cursor is not None:
        query = query.where(number <= cursor)
    with engine.connect() as connection:
        rows = connection.execute(query.add_columns(number).order_by(number.desc()).limit(limit + 1)).all()
    items = [to_record(model, row) for row in rows[:limit]]
    return Page[model](items=items, next=rows[limit].number if len(rows) > limit else None)  # type: ignore[valid-type]

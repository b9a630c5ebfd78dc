"""Connecting, migrating, and what the queries of every resource share."""

import hashlib
import json
import uuid
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from pydantic import BaseModel
from sqlalchemy import URL, Engine, Row, Select, Table, create_engine, event, make_url, select

from nullsight_core.schemas.jobs import Page
from nullsight_core.settings import Settings

Model = TypeVar("Model", bound=BaseModel)

# Every process migrates as it starts, so they take turns. The number is arbitrary.
_MIGRATION_LOCK = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(7310593)"}


class NotFoundError(Exception):
    """The project has no such thing."""


class ConflictError(Exception):
    """The request is well formed, but what is stored rules it out."""


def connect(settings: Settings) -> Engine:
    if settings.database_url:
        url = make_url(settings.database_url.get_secret_value())
    else:
        url = URL.create("sqlite", database=str(settings.folder("database") / "nullsight.db"))
    if url.drivername == "postgresql":
        url = url.set(drivername="postgresql+psycopg")
    engine = create_engine(url, pool_pre_ping=True, pool_size=10, max_overflow=30)
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _configure_sqlite)
    return engine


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


def select_records(table: Table, model: type[BaseModel], project: str) -> Select[Any]:
    """Select the columns that `model` shows, from one project's rows."""
    return select(*(table.c[name] for name in model.model_fields)).where(table.c.project == project)


def to_record(model: type[Model], row: Row[Any]) -> Model:
    return model.model_validate({name: row._mapping[name] for name in model.model_fields})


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
    return Page(items=items, next=rows[limit].number if len(rows) > limit else None)

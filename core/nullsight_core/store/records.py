"""What every resource shares: its ids, and reading one project's rows as records."""

import hashlib
import json
import uuid
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Row, Select, Table, select

from nullsight_core.schemas.jobs import Page
from nullsight_core.store.database import Database

Record = TypeVar("Record", bound=BaseModel)


class NotFoundError(Exception):
    """The project has no such thing."""


class ConflictError(Exception):
    """The request is well formed, but what is stored rules it out."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def given(equal: dict[str, str | None]) -> dict[str, str]:
    """The columns to filter by, without those that are None and so may be anything."""
    return {column: value for column, value in equal.items() if value is not None}


class Records(Generic[Record]):
    """The rows of `table` as `model`. Each query is one that `select` began."""

    def __init__(self, database: Database, table: Table, model: type[Record]) -> None:
        self._database, self._table, self._model = database, table, model
        self._fields = tuple(model.model_fields)

    def select(self, project: object) -> Select[Any]:
        return select(*(self._table.c[name] for name in self._fields)).where(self._table.c.project == project)

    def of(self, row: Row[Any]) -> Record:
        return self._model.model_validate(dict(zip(self._fields, row, strict=False)))

    def missing(self, reference: str) -> NotFoundError:
        return NotFoundError(f"there is no {self._table.name.removesuffix('s')} {reference!r}")

    def newest(self, query: Select[Any], reference: str) -> Record:
        """`reference` is what the user called it."""
        if rows := self._database.rows(query.order_by(self._table.c.number.desc()).limit(1)):
            return self.of(rows[0])
        raise self.missing(reference)

    def page(self, query: Select[Any], limit: int, cursor: int | None) -> Page[Record]:
        """By row number, which neither repeats nor skips rows as others arrive."""
        number = self._table.c.number
        if cursor is not None:
            query = query.where(number <= cursor)
        rows = self._database.rows(query.add_columns(number).order_by(number.desc()).limit(limit + 1))
        following = rows[limit].number if len(rows) > limit else None
        return Page[self._model](items=[self.of(row) for row in rows[:limit]], next=following)  # type: ignore[name-defined]

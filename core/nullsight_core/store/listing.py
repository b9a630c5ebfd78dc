"""A page of jobs as JSON. Clients ask for it all the time, so the JSON in the rows is passed on unparsed."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json
from sqlalchemy import JSON, Double, Executable, String, bindparam, cast, func, select

from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.store.database import Database
from nullsight_core.store.tables import jobs

_FIELDS = tuple(JobInfo.model_fields)
_DOCUMENTS = {name for name in _FIELDS if isinstance(jobs.c[name].type, JSON)}
_TIMES = {name for name in _FIELDS if isinstance(jobs.c[name].type, Double)}
_MOMENTS = TypeAdapter(list[datetime | None])
_ITEM = "{" + ",".join(f'"{name}":%s' for name in _FIELDS) + "}"
_LAST_NUMBER = 2**63 - 1


def page_json(database: Database, project: str, limit: int, cursor: int | None, equal: dict[str, str]) -> str:
    """What `Page[JobInfo]` would write, for the jobs whose columns are as in `equal`."""
    place = {"project": project, "cursor": _LAST_NUMBER if cursor is None else cursor, "count": limit + 1}
    rows = database.rows(_query(tuple(equal)), place | equal)
    columns = map(_texts, _FIELDS, zip(*rows[:limit], strict=True))
    items = ",".join(_ITEM % texts for texts in zip(*columns, strict=True))
    return f'{{"items":[{items}],"next":{rows[limit].number if len(rows) > limit else "null"}}}'


@cache  # building a statement takes longer than running it
def _query(filters: tuple[str, ...]) -> Executable:
    shown = (
        func.coalesce(cast(jobs.c[name], String), "null") if name in _DOCUMENTS else jobs.c[name] for name in _FIELDS
    )
    conditions = (jobs.c[name] == bindparam(name) for name in ("project", *filters))
    query = select(*shown, jobs.c.number).where(jobs.c.number <= bindparam("cursor"), *conditions)
    return query.order_by(jobs.c.number.desc()).limit(bindparam("count"))


def _texts(name: str, column: Sequence[Any]) -> Sequence[str]:
    """The JSON of each value, from one call for them all."""
    if name in _DOCUMENTS:
        return column
    values = _MOMENTS.validate_python(column) if name in _TIMES else column
    return to_json(values, indent=0).decode()[2:-2].split(",\n")  # within a value, a line break is escaped

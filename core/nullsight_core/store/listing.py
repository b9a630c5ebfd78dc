"""A page of jobs as JSON. Clients ask for it all the time, so the JSON in the rows is passed on unparsed."""

from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic_core import to_json
from sqlalchemy import JSON, Connection, Double, Row, Select, String, bindparam, cast, func, select

from nullsight_core.schemas.jobs import JobInfo
from nullsight_core.store.tables import jobs

_DOCUMENTS = [name for name in JobInfo.model_fields if isinstance(jobs.c[name].type, JSON)]
_TIMES = [name for name in JobInfo.model_fields if isinstance(jobs.c[name].type, Double)]
_PLAIN = [name for name in JobInfo.model_fields if name not in _DOCUMENTS + _TIMES]
_VALUES = _TIMES + _PLAIN
_ITEM = "%s," + ",".join(f'"{name}":%s' for name in _DOCUMENTS) + "}"
_LAST_NUMBER = 2**63 - 1


def page_json(connection: Connection, project: str, limit: int, cursor: int | None, equal: dict[str, str]) -> str:
    """What `Page[JobInfo]` would write, for the jobs whose columns are as in `equal`."""
    place = {"project": project, "cursor": _LAST_NUMBER if cursor is None else cursor, "count": limit + 1}
    rows = connection.execute(_query(tuple(equal)), place | equal).all()
    following = rows[limit].number if len(rows) > limit else "null"
    return f'{{"items":[{",".join(map(_item, rows[:limit]))}],"next":{following}}}'


@cache  # building a statement takes longer than running it
def _query(filters: tuple[str, ...]) -> Select[Any]:
    documents = (func.coalesce(cast(jobs.c[name], String), "null") for name in _DOCUMENTS)
    conditions = (jobs.c[name] == bindparam(name) for name in ("project", *filters))
    query = select(*(jobs.c[name] for name in _VALUES), *documents, jobs.c.number)
    query = query.where(jobs.c.number <= bindparam("cursor"), *conditions)
    return query.order_by(jobs.c.number.desc()).limit(bindparam("count"))


def _item(row: Row[Any]) -> str:
    values = dict(zip(_VALUES, row, strict=False))
    for name in _TIMES:
        values[name] = values[name] and datetime.fromtimestamp(values[name], UTC)
    return _ITEM % (to_json(values).decode().removesuffix("}"), *row[len(_VALUES) : -1])

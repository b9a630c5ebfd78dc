"""Stored models. A model never changes; storing another under its name makes the next version."""

import hashlib
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel
from sqlalchemy import Connection, Select, delete, func, insert, select, update

from nullsight_core.schemas.jobs import MODEL_ID, UNFINISHED, ModelInfo, Page
from nullsight_core.schemas.models import ModelCard
from nullsight_core.store.blobs import Blobs
from nullsight_core.store.database import Database
from nullsight_core.store.projects import charge
from nullsight_core.store.records import ConflictError, NotFoundError, Records, given, hash_json, new_id
from nullsight_core.store.tables import jobs, model_operators, models, projects


class NewModel(BaseModel):
    """A model that has a file but no row yet."""

    id: str
    card: ModelCard
    size: int
    digest: str

    @classmethod
    def of(cls, model_id: str, card: ModelCard, data: bytes) -> Self:
        return cls(id=model_id, card=card, size=len(data), digest=hashlib.sha256(data).hexdigest())


def trained_id(job_id: str, attempt: int) -> str:
    """The id of an attempt's model. It can be worked out again, to remove the file of an attempt that was killed."""
    return "model_" + hash_json([job_id, attempt])[:32]


def insert_model(connection: Connection, project: str, name: str, model: NewModel, job_id: str | None = None) -> None:
    # The project's row is also the lock under which versions are numbered.
    connection.execute(update(projects).filter_by(name=project).values(stored=projects.c.stored + model.size))
    latest = connection.scalar(select(func.max(models.c.version)).filter_by(project=project, name=name))
    place = {"project": project, "name": name, "version": (latest or 0) + 1, "job": job_id}
    facts = {"method": model.card.method, "deleted": False, "created_at": time.time()}
    connection.execute(insert(models), model.model_dump(mode="json") | place | facts)
    if ties := [{"operator_key": key, "model": model.id} for key in set(model.card.operators)]:
        connection.execute(insert(model_operators), ties)


def pin_model(connection: Connection, model_id: str) -> None:
    """Lock the model's row until the job that uses it is committed, so that a deletion sees that job."""
    if not connection.execute(update(models).filter_by(id=model_id, deleted=False).values(deleted=False)).rowcount:
        raise ConflictError(f"{model_id} was deleted just now; try again")


class Models:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._records = Records(database, models, ModelInfo)

    def add(self, project: str, name: str, card: ModelCard, data: bytes) -> ModelInfo:
        """Store a checked file, unless it already is the name's newest version."""
        model = NewModel.of(new_id("model"), card, data)
        with suppress(NotFoundError):
            if (newest := self.get(project, name)).digest == model.digest:
                return newest
        self._blobs.write_model(model.id, data)
        with self._database.begin() as connection:
            try:
                insert_model(connection, project, name, model)
            except BaseException:  # not around the commit: one that raises may still have happened
                self._blobs.remove_model(model.id)
                raise
        return self.get(project, model.id)

    def get(self, project: str, reference: str) -> ModelInfo:
        """By id, by "name@version", or by name, which means its newest version."""
        query = self._select(project)
        if MODEL_ID.fullmatch(reference):
            query = query.filter_by(id=reference)
        elif match := re.fullmatch(r"(.+)@([0-9]{1,9})", reference):
            query = query.filter_by(name=match[1], version=int(match[2]))
        else:
            query = query.filter_by(name=reference)
        return self._records.newest(query, reference)

    def newest(
        self, project: str, operator_key: str, methods: Iterable[str], fits: Callable[[ModelCard], bool]
    ) -> ModelInfo | None:
        """The newest of the operator's models of those methods that `fits`."""
        query = self._select(project, operator_key).where(models.c.method.in_(methods))
        with (
            self._database.engine.connect() as connection,
            connection.execute(query.order_by(models.c.number.desc())) as rows,
        ):
            return next((model for model in map(self._records.of, rows) if fits(model.card)), None)

    def page(
        self, project: str, limit: int, cursor: int | None, operator_key: str | None = None, **equal: str | None
    ) -> Page[ModelInfo]:
        return self._records.page(self._select(project, operator_key).filter_by(**given(equal)), limit, cursor)

    def delete(self, project: str, reference: str) -> None:
        model = self.get(project, reference)
        users = select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED), jobs.c.model == model.id).limit(1)
        with self._database.begin() as connection:
            deletion = update(models).filter_by(id=model.id, deleted=False).values(deleted=True, card=None)
            deleted = connection.execute(deletion).rowcount
            if user := connection.scalar(users):
                raise ConflictError(f"the model is in use by {user}; wait for that job, or cancel it")
            connection.execute(delete(model_operators).filter_by(model=model.id))
            charge(connection, project, -deleted * model.size)
        self._blobs.remove_model(model.id)

    def _select(self, project: str, operator_key: str | None = None) -> Select[Any]:
        query = self._records.select(project).where(~models.c.deleted)
        if operator_key is None:
            return query
        return query.where(models.c.id.in_(select(model_operators.c.model).filter_by(operator_key=operator_key)))

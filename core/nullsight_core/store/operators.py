"""Stored operators: specs that jobs name instead of sending again."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import delete, insert, literal
from sqlalchemy.exc import IntegrityError

from nullsight_core.schemas import OperatorSpec
from nullsight_core.schemas.jobs import OPERATOR_ID, OperatorInfo, Page
from nullsight_core.store.database import Database
from nullsight_core.store.files import Input
from nullsight_core.store.holds import Holds
from nullsight_core.store.records import ConflictError, NotFoundError, Records, hash_json
from nullsight_core.store.tables import operators


def operator_id(spec: OperatorSpec, inputs: Mapping[str, Input]) -> str:
    """The same for the same numbers, whichever files brought them."""
    hashed = spec.map_arrays(lambda _, file_id: inputs[str(file_id)].info.digest)
    # Leaving out the defaults lets an id survive a new optional field, but `kind` is one of them.
    kinds = [part.kind for part in (spec, *getattr(spec, "steps", ()))]
    return "op_" + hash_json([kinds, hashed.model_dump(mode="json", exclude_defaults=True)])[:32]


class Operators:
    def __init__(self, database: Database, holds: Holds) -> None:
        self._holds = holds
        self._records = Records(database, operators, OperatorInfo)

    def add(self, project: str, name: str | None, spec: OperatorSpec, inputs: Mapping[str, Input]) -> OperatorInfo:
        """Store a spec whose arrays are ids of `inputs`. Storing it again changes nothing."""
        identity = operator_id(spec, inputs)
        name = name or identity
        row = {"id": identity, "name": name, "spec": spec.model_dump(mode="json"), "created_at": time.time()}
        holding = self._holds.holding(project, f"operator {name}", inputs.values())
        with suppress(IntegrityError), holding as connection:
            connection.execute(insert(operators), row | {"project": project})
        stored = self.get(project, name)
        if stored.id != identity:
            raise ConflictError(f"another operator is named {name!r}; delete it first, or choose a new name")
        return stored

    def get(self, project: str, name_or_id: str) -> OperatorInfo:
        column = operators.c.id if OPERATOR_ID.fullmatch(name_or_id) else operators.c.name
        return self._records.newest(self._records.select(project).where(column == name_or_id), name_or_id)

    def page(self, project: str, limit: int, cursor: int | None) -> Page[OperatorInfo]:
        return self._records.page(self._records.select(project), limit, cursor)

    def delete(self, project: str, name_or_id: str) -> None:
        """An id deletes the operator under all its names. Jobs keep their own copy of the spec."""
        self._delete_name(project, self.get(project, name_or_id).name)
        with suppress(NotFoundError):
            while True:
                self._delete_name(project, self.get(project, name_or_id).name)

    def _delete_name(self, project: str, name: str) -> None:
        statement = delete(operators).where(operators.c.project == project, operators.c.name == name)
        self._holds.release(project, f"operator {name}", statement.returning(literal(0)))

"""API keys. Only hashes are stored; keys are long and random, so a fast hash is enough."""

import hashlib
import re
import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import func, insert, or_, select, update
from sqlalchemy.exc import IntegrityError

from nullsight_core.schemas import InputError
from nullsight_core.store.database import Database
from nullsight_core.store.tables import keys, projects

DEFAULT_PROJECT = "default"
_PROJECT = re.compile(r"\w[\w.-]{0,63}")
_LONGEST_NAME = 200
_ID = func.substr(keys.c.digest, 1, 12)  # enough of the hash to name a key, and no help in finding it


class KeyInfo(NamedTuple):
    id: str
    project: str
    name: str | None
    created_at: float
    revoked_at: float | None


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, project: str = DEFAULT_PROJECT, name: str | None = None) -> str:
        key = f"ns_{secrets.token_urlsafe(32)}"
        self.admit(key, project, name)
        return key

    def admit(self, key: str, project: str = DEFAULT_PROJECT, name: str | None = None) -> None:
        """Add the key and its project, unless they are there. A revoked key stays revoked."""
        if not _PROJECT.fullmatch(project):
            raise InputError(f"project: {project!r} must be up to 64 letters, digits, dots, dashes or underscores")
        if name and not (name.isprintable() and len(name) <= _LONGEST_NAME):
            raise InputError(f"name: must be up to {_LONGEST_NAME} printable characters")
        for statement in (
            insert(projects).values(name=project, served_at=0),
            insert(keys).values(digest=key_digest(key), project=project, name=name, created_at=time.time()),
        ):
            with suppress(IntegrityError), self._database.begin() as connection:
                connection.execute(statement)

    def project_of(self, key: str) -> str | None:
        return self._database.scalar(select(keys.c.project).filter_by(digest=key_digest(key), revoked_at=None))

    def all(self) -> list[KeyInfo]:
        query = select(_ID, keys.c.project, keys.c.name, keys.c.created_at, keys.c.revoked_at)
        return [KeyInfo(*row) for row in self._database.rows(query.order_by(keys.c.project, keys.c.created_at))]

    def revoke(self, id_or_key: str) -> str:
        """Return the key's id. Its project keeps its jobs and files."""
        statement = update(keys).where(or_(_ID.in_([id_or_key]), keys.c.digest == key_digest(id_or_key)))
        with self._database.begin() as connection:
            revoking = statement.values(revoked_at=func.coalesce(keys.c.revoked_at, time.time()))
            if key_id := connection.scalar(revoking.returning(_ID)):
                return key_id
        raise InputError("there is no such key; `nullsight keys list` shows their ids")

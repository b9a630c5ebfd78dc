"""API keys. Only hashes are stored; keys are long and random, so a fast hash is enough."""

import hashlib
import secrets
import time
from contextlib import suppress

from sqlalchemy import Engine, insert, select
from sqlalchemy.exc import IntegrityError

from nullsight_core.store.tables import keys, projects

DEFAULT_PROJECT = "default"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def create(self, project: str = DEFAULT_PROJECT) -> str:
        key = f"ns_{secrets.token_urlsafe(32)}"
        self.admit(key, project)
        return key

    def admit(self, key: str, project: str = DEFAULT_PROJECT) -> None:
        """Add the key and its project, unless they are there."""
        for statement in (
            insert(projects).values(name=project, served_at=0),
            insert(keys).values(digest=_digest(key), project=project, created_at=time.time()),
        ):
            with suppress(IntegrityError), self._engine.begin() as connection:
                connection.execute(statement)

    def project_of(self, key: str) -> str | None:
        with self._engine.connect() as connection:
            return connection.scalar(select(keys.c.project).where(keys.c.digest == _digest(key)))

"""Opening the service's own state, for the commands that run on its machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nullsight.cli.errors import Failure

if TYPE_CHECKING:
    from nullsight_core.settings import Settings
    from nullsight_core.store import Store


@contextmanager
def opened(data: Path | None) -> Iterator[tuple[Settings, Store]]:
    from sqlalchemy.exc import ArgumentError

    from nullsight_core.logs import start_logging
    from nullsight_core.settings import load_settings
    from nullsight_core.store import OUTAGE, StorageError, Store
    from nullsight_core.store.database import cause_of

    settings = load_settings(data)
    start_logging(settings)
    try:
        store = Store(settings)
    except (ArgumentError, *OUTAGE) as error:
        raise Failure(f"cannot open the database: {cause_of(error)}") from None
    try:
        with closing(store):
            yield settings, store
    except OUTAGE as error:
        raise Failure(f"the database failed: {cause_of(error)}") from None
    except StorageError as error:
        raise Failure(error) from None

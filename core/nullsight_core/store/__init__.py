"""The service's state. The database is the truth; arrays lie beside it, under names that it holds."""

from sqlalchemy import select

from nullsight_core.schemas import InputError
from nullsight_core.schemas.jobs import RECONSTRUCTION, TRAINING
from nullsight_core.settings import Settings
from nullsight_core.store import tables
from nullsight_core.store.blobs import Blobs, LostError, file_name
from nullsight_core.store.collection import StoredCollection
from nullsight_core.store.database import OUTAGE, Database
from nullsight_core.store.files import Files, Input
from nullsight_core.store.holds import Holds
from nullsight_core.store.jobs import Jobs
from nullsight_core.store.keys import Keys
from nullsight_core.store.leases import Claim, Leases
from nullsight_core.store.models import Models, NewModel
from nullsight_core.store.operators import Operators
from nullsight_core.store.projects import Projects, QueueFullError, QuotaError
from nullsight_core.store.records import ConflictError, NotFoundError
from nullsight_core.store.storage import StorageError, StorageFullError
from nullsight_core.store.workers import Workers

__all__ = [
    "OUTAGE",
    "RECONSTRUCTION",
    "TRAINING",
    "Blobs",
    "Claim",
    "ConflictError",
    "Input",
    "LostError",
    "NewModel",
    "NotFoundError",
    "QueueFullError",
    "QuotaError",
    "StorageError",
    "StorageFullError",
    "Store",
    "StoredCollection",
]


class Store:
    """Opening a store brings its database up to date."""

    def __init__(self, settings: Settings) -> None:
        self._database = database = Database(settings)
        database.migrate()
        self.engine = database.engine
        self.blobs = Blobs(settings)
        holds = Holds(database, self.blobs)
        self.keys = Keys(database)
        self.projects = Projects(database, settings)
        self.workers = Workers(database)
        self.files = Files(database, self.blobs)
        self.operators = Operators(database, holds)
        self.models = Models(database, self.blobs)
        self.jobs = Jobs(database, holds, self.blobs)
        self.leases = Leases(database, settings.lease)

    def instance(self) -> str:
        """The database's own id, by which a storage is known to be its own."""
        return self._database.scalar(select(tables.instance.c.id))

    def adopt_storage(self) -> None:
        """Mark the storage as this database's, unless the database's arrays are somewhere else."""
        instance, files = self.instance(), tables.files
        if self.blobs.is_marked(instance):
            return
        newest = self._database.scalar(select(files.c.id).order_by(files.c.number.desc()).limit(1))
        if newest and self.blobs.storage.size(file_name(newest)) is None:
            raise InputError(
                "this storage does not hold the database's arrays; check the data folder or the bucket. "
                "To move to another, use `nullsight backup` and `restore`"
            )
        self.blobs.mark(instance)

    def close(self) -> None:
        self._database.close()

"""The tables. A change here needs a new file in migrations/versions; times are Unix seconds."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    TypeDecorator,
    UniqueConstraint,
)


class Text(TypeDecorator[str]):
    """Any text. PostgreSQL refuses a NUL, even in a look-up, so it is replaced."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _number() -> Column[int]:
    """The order of arrival. SQLite numbers rows only in a column of type INTEGER."""
    return Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _project() -> Column[str]:
    return Column("project", Text, ForeignKey("projects.name"), nullable=False)


def _created() -> Column[float]:
    return Column("created_at", Double[float](), nullable=False)


def _bytes(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _placement() -> Column[object]:
    """A `Metadata`, without its defaults."""
    return Column("metadata", JSON, nullable=False, server_default="{}")


metadata = MetaData()

# One row. The storage holds this id too, which shows that the two belong together.
instance = Table("instance", metadata, Column("id", Text, primary_key=True))

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
)

projects = Table(
    "projects",
    metadata,
    Column("name", Text, primary_key=True),
    Column("served_at", Double, nullable=False),  # when a worker last took one of its jobs
    _bytes("stored"),  # the sum of the sizes of its files, results and models
)

keys = Table(
    "keys",
    metadata,
    Column("digest", Text, primary_key=True),
    _project(),
    Column("name", Text),
    _created(),
    Column("revoked_at", Double),
)

files = Table(
    "files",
    metadata,
    _number(),
    _project(),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("shape", JSON, nullable=False),
    Column("dtype", Text, nullable=False),
    Column("axes", Text),
    Column("digest", Text, nullable=False),
    _bytes("size"),
    _placement(),
    Column("attached", Boolean, nullable=False),  # came inside a request, and goes with its last holder
    _created(),
    UniqueConstraint("id", name="files_id"),
    Index("files_listed", "project", "attached", "number"),
)

holds = Table(
    "holds",
    metadata,
    Column("project", Text, ForeignKey("projects.name"), primary_key=True),
    Column("holder", Text, primary_key=True),  # "job ID" or "operator NAME"
    Column("file", Text, ForeignKey("files.id"), primary_key=True),
    Index("holds_file", "file"),
)

operators = Table(
    "operators",
    metadata,
    _number(),
    _project(),
    Column("id", Text, nullable=False),  # one spec may be stored under several names
    Column("name", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    _created(),
    UniqueConstraint("project", "name", name="operators_name"),
    Index("operators_id", "project", "id"),
)

jobs = Table(
    "jobs",
    metadata,
    _number(),
    _project(),
    Column("id", Text, nullable=False),
    Column("kind", Text, nullable=False),  # also the name of its queue
    Column("status", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("lease_until", Double),
    Column("progress", JSON),
    Column("error", JSON),
    Column("report", JSON),
    Column("model", Text),  # that a reconstruction uses, or a training made
    _bytes("size"),  # of its result
    _placement(),  # of its result
    _created(),
    Column("started_at", Double),
    Column("finished_at", Double),
    UniqueConstraint("id", name="jobs_id"),
    UniqueConstraint("project", "idempotency_key", name="jobs_idempotency"),
    Index("jobs_listed", "project", "number"),
    Index("jobs_by_status", "status", "project", "number"),
    Index("jobs_waiting", "status", "kind", "project", "number"),
    Index("jobs_by_kind", "project", "kind", "number"),
)

collections = Table(
    "collections",
    metadata,
    Column("job", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("document", JSON, nullable=False),
)

models = Table(
    "models",
    metadata,
    _number(),
    _project(),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("method", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
    Column("job", Text),
    Column("card", JSON),
    Column("deleted", Boolean, nullable=False),  # the row stays, so that its version is not given again
    _created(),
    UniqueConstraint("id", name="models_id"),
    UniqueConstraint("project", "name", "version", name="models_version"),
    Index("models_listed", "project", "number"),
)

model_operators = Table(
    "model_operators",
    metadata,
    Column("operator_key", Text, primary_key=True),
    Column("model", Text, ForeignKey("models.id"), primary_key=True),
)

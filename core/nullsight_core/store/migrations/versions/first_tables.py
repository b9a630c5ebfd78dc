"""The first tables, and the database's own id."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    instance = op.create_table("instance", sa.Column("id", sa.String, primary_key=True))
    op.bulk_insert(instance, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "workers",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.create_table(
        "projects",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("served_at", sa.Double, nullable=False),
        sa.Column("stored", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.create_table(
        "keys",
        sa.Column("digest", sa.String, primary_key=True),
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), nullable=False),
        sa.Column("name", sa.String),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
    )
    op.create_table(
        "files",
        sa.Column("number", NUMBER, primary_key=True),
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("shape", sa.JSON, nullable=False),
        sa.Column("dtype", sa.String, nullable=False),
        sa.Column("axes", sa.String),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("metadata", sa.JSON, nullable=False, server_default="{}"),
        sa.Column("attached", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.UniqueConstraint("id", name="files_id"),
        sa.Index("files_listed", "project", "attached", "number"),
    )
    op.create_table(
        "holds",
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), primary_key=True),
        sa.Column("holder", sa.String, primary_key=True),
        sa.Column("file", sa.String, sa.ForeignKey("files.id"), primary_key=True),
        sa.Index("holds_file", "file"),
    )
    op.create_table(
        "operators",
        sa.Column("number", NUMBER, primary_key=True),
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.UniqueConstraint("project", "name", name="operators_name"),
        sa.Index("operators_id", "project", "id"),
    )
    op.create_table(
        "jobs",
        sa.Column("number", NUMBER, primary_key=True),
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("idempotency_key", sa.String),
        sa.Column("fingerprint", sa.String, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Column("progress", sa.JSON),
        sa.Column("error", sa.JSON),
        sa.Column("report", sa.JSON),
        sa.Column("model", sa.String),
        sa.Column("size", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("metadata", sa.JSON, nullable=False, server_default="{}"),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.UniqueConstraint("id", name="jobs_id"),
        sa.UniqueConstraint("project", "idempotency_key", name="jobs_idempotency"),
        sa.Index("jobs_listed", "project", "number"),
        sa.Index("jobs_by_status", "status", "project", "number"),
        sa.Index("jobs_waiting", "status", "kind", "project", "number"),
        sa.Index("jobs_by_kind", "project", "kind", "number"),
    )
    op.create_table(
        "collections",
        sa.Column("job", sa.String, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("document", sa.JSON, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("number", NUMBER, primary_key=True),
        sa.Column("project", sa.String, sa.ForeignKey("projects.name"), nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("method", sa.String, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.String, nullable=False),
        sa.Column("job", sa.String),
        sa.Column("card", sa.JSON),
        sa.Column("deleted", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.UniqueConstraint("id", name="models_id"),
        sa.UniqueConstraint("project", "name", "version", name="models_version"),
        sa.Index("models_listed", "project", "number"),
    )
    op.create_table(
        "model_operators",
        sa.Column("operator_key", sa.String, primary_key=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.id"), primary_key=True),
    )

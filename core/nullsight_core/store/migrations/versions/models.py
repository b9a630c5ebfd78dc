"""Models, and the collections of trainings."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("model", sa.String))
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

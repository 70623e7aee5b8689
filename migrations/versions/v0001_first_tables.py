"""Blobs, datasets, models, jobs and workers."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("touched_at", _TIME, nullable=False),
    )
    op.create_table(
        "chunks",
        sa.Column(
            "blob", sa.String, sa.ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("blob", sa.String, sa.ForeignKey("blobs.id"), nullable=False, index=True),
        sa.Column("card", sa.JSON, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("dataset", sa.String, nullable=False, index=True),
        sa.Column("blob", sa.String, sa.ForeignKey("blobs.id"), nullable=False, index=True),
        sa.Column("card", sa.JSON, nullable=False),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("dataset", sa.String, nullable=False, index=True),
        sa.Column("status", sa.String, nullable=False, index=True),
        sa.Column("attempt", sa.BigInteger, nullable=False),
        sa.Column("handed_back", sa.BigInteger, nullable=False),
        sa.Column("time_limit", sa.Double, nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
        sa.Column("started_at", _TIME),
        sa.Column("finished_at", _TIME),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("plan", sa.JSON, nullable=False),
        sa.Column("outcome", sa.JSON, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("beats", sa.BigInteger, nullable=False),
        sa.Column("timeout", sa.Double, nullable=False),
    )

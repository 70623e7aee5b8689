"""Jobs that are parts of another, what a job needs, and when a worker was last seen."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for column in (
        sa.Column("needs", sa.String, nullable=False, server_default=""),
        sa.Column("step", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("spent", sa.Double, nullable=False, server_default="0"),
        sa.Column("divided_at", sa.DateTime(timezone=True)),
        sa.Column("parent", sa.String),
        sa.Column("blob", sa.String, index=True),
    ):
        op.add_column("jobs", column)
    op.create_index(
        "ix_jobs_parent", "jobs", ["parent"], sqlite_where=sa.text("parent IS NOT NULL")
    )
    for name in ("dataset", "status"):
        op.drop_index(f"ix_jobs_{name}", "jobs")
        op.create_index(f"ix_jobs_{name}_id", "jobs", [name, "id"])
    op.execute("UPDATE jobs SET needs = dataset")
    op.add_column("workers", sa.Column("seen_at", sa.DateTime(timezone=True)))

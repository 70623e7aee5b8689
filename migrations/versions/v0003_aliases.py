"""Aliases and their history, and an index that pages through a dataset's models."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_index("ix_models_dataset", "models")
    op.create_index("ix_models_dataset_id", "models", ["dataset", "id"])
    op.create_table(
        "aliases",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.id"), nullable=False, index=True),
        sa.Column("moves", sa.BigInteger, nullable=False),
        sa.Column("moved_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "alias_moves",
        sa.Column(
            "alias", sa.String, sa.ForeignKey("aliases.name", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("job", sa.String),
        sa.Column("rollback", sa.Boolean, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
    )

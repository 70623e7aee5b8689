"""Jobs that are parts of another, and what a job needs."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass

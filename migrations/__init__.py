"""Alembic migrations. They ship in the wheel, and run whenever the service starts."""

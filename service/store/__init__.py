"""The database, which is the only state: SQLite or Postgres, through one code path."""

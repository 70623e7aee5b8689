"""Learning from tables. Nothing here knows of HTTP, SQL or settings."""

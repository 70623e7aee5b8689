"""Durable jobs on DBOS, in supervised child processes. Knows nothing of learning."""

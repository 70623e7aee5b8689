"""Experiments on a table that leave figures behind, and no model."""

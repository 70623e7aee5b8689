"""A model as a file: download and import."""

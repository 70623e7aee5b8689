"""Reports: one self-contained HTML page for a model or a job."""

"""Why a model answers as it does: over all rows, and for one."""

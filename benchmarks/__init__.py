"""Fityard timed beside its peers. Run `scripts/bench --help`."""

"""Context that runs in the background."""

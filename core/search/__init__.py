"""One search, of which `compare`, `tune` and `auto` are presets."""

"""Places to run cells that reprogate provides itself: venvs built by uv, and containers."""

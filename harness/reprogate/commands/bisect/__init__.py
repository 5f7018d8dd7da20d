"""``bisect``: the release of a package at which a scenario or a command changes."""

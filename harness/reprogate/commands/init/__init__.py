"""``init``: writing a config, from one run of the command that the user already has."""

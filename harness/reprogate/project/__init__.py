"""What a project holds: its config, its plugins, and its stored results and baselines."""

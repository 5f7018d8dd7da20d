"""Results, rendered. Text from logs and data stays text in every format."""

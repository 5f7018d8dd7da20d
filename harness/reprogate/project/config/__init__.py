"""What the user declares in ``reprogate.toml``."""

"""The built-in scenarios. Each one's docstring says where it comes from and what should happen."""

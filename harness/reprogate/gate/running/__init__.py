"""Loading what a run needs, and turning its cells into results."""

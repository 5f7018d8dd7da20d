"""Results as JSON."""

from reprogate.matrix.results import Results


def render(results: Results) -> str:
    return results.to_json()

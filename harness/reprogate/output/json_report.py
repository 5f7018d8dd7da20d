"""Results as JSON."""

from reprogate.project.stored.results import Results


def render(results: Results) -> str:
    return results.to_json()

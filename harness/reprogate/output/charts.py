"""Curves as the coordinates of a small line chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reprogate.project.stored.cell_key import CONTROL
from reprogate.project.stored.results import Results

WIDTH, HEIGHT = 300, 110


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, str]  # each curve's name, and its SVG points
    low: float
    high: float


def chart(title: str, curves: Mapping[str, Sequence[float | None]]) -> Chart | None:
    """Scale curves to one frame. A NaN is not drawn, and the curve's name says where it began."""
    values = [value for curve in curves.values() for value in curve if value is not None]
    if not values:
        return None
    low, high = min(0.0, *values), max(values)
    steps = max(2, *map(len, curves.values())) - 1
    lines = {}
    for name, curve in curves.items():
        nan = f" (NaN from point {list(curve).index(None) + 1})" if None in curve else ""
        lines[name + nan] = " ".join(
            f"{x * WIDTH / steps:.1f},{HEIGHT * (1 - (y - low) / (high - low or 1)):.1f}"
            for x, y in enumerate(curve)
            if y is not None
        )
    return Chart(title, lines, low, high)


def overview(results: Results) -> list[Chart]:
    """Chart the control, dataset and targetless cells, by scenario, environment and device."""
    groups: dict[str, dict[str, Sequence[float | None]]] = {}
    for cell in results.cells:
        if cell.target is None or cell.scenario in (CONTROL, "dataset"):
            group = groups.setdefault(f"{cell.scenario} in {cell.env} on {cell.device}", {})
            for name, curve in cell.curves.items():
                group[f"{cell.target} {name}" if cell.target else name] = curve
    return [each for title, curves in groups.items() if (each := chart(title, curves))]

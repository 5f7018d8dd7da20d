"""Results as Markdown, for a pull request or a job's summary."""

from collections.abc import Iterator

from reprogate.output.escaping import code, text
from reprogate.output.layout import NEEDS_ATTENTION, CellGroup, Matrix, folded, group_cells
from reprogate.project.stored.results import CellResult, Results

# A comment on GitHub holds 65,536 characters.
_MOST_GROUPS = 25
_MOST_IDS = 10
_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 150, 24, 1500
_ICONS = {"pass": "✅", "known": "🟡", "skip": "⚪", "error": "⚠️"}
_QUOTED = ("error", "skipped", "now", "where")


def render(results: Results) -> str:
    results = folded(results)
    blocks = [f"## reprogate: {text(results.summary)}"]
    blocks += [f"> {text(note)}" for note in (*results.problems, *results.notes)]
    attention = group_cells(results)
    blocks += ["\n".join(_group(each)) for each in attention[:_MOST_GROUPS]]
    blocks += _more(len(attention) - _MOST_GROUPS, "findings")
    if results.cells:
        blocks += ["### Matrix", *_matrix(Matrix.of(results))]
    quiet = group_cells(results, ["known", "skip"])
    if quiet:
        blocks.append("<details><summary>Known failures and skips</summary>")
        blocks += ["\n".join(_group(each)) for each in quiet[:_MOST_GROUPS]]
        blocks += [*_more(len(quiet) - _MOST_GROUPS, "findings"), "</details>"]
    return "\n\n".join(blocks) + "\n"


def _verdict(cell: CellResult | None) -> str:
    if cell is None:
        return ""
    word = f"**{cell.verdict}**" if cell.verdict in NEEDS_ATTENTION else cell.verdict
    return f"{_ICONS.get(cell.verdict, '❌')} {word}"


def _group(group: CellGroup) -> Iterator[str]:
    ids = [code(cell.id) for cell in group.cells[:_MOST_IDS]]
    hidden = len(group.cells) - _MOST_IDS
    more = f" and {hidden} more" if hidden > 0 else ""
    yield f"{_verdict(group.first)}: {', '.join(ids)}{more}"
    yield ""
    for label, fact in group.facts():
        yield f"- {label}: {code(fact, 600) if label in _QUOTED else text(fact)}"
    if group.first.rerun:
        yield f"- rerun: {code(group.first.rerun)}"


def _matrix(matrix: Matrix) -> list[str]:
    columns = matrix.columns[:_MOST_COLUMNS]
    most = min(_MOST_ROWS, _MOST_CELLS // len(columns))
    rows = [["scenario", *map(text, columns)], ["---"] * (len(columns) + 1)]
    for name, cells in list(matrix.rows.items())[:most]:
        rows.append([code(name), *map(_verdict, cells[:_MOST_COLUMNS])])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    left_out = _more(len(matrix.columns) - len(columns), "columns")
    return [table, *_more(len(matrix.rows) - most, "rows"), *left_out]


def _more(count: int, what: str) -> list[str]:
    return [f"{count} more {what} are in the JSON and HTML reports."] if count > 0 else []

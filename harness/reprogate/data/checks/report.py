"""The report of ``check``: a JSON document, from which the terminal output is also made."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from reprogate.api.tasks.base import JOIN
from reprogate.data.checks.flagged import Severity
from reprogate.data.checks.inspection import UNUSABLE, Inspection
from reprogate.data.lists import marked
from reprogate.data.reader import save_content
from reprogate.errors import UsageError
from reprogate.project.files import write_atomically
from reprogate.project.report import Report

_MOST_ROWS = 1000
ROWS_SHOWN = 5
_LONGEST_EXAMPLE = 200


@dataclass(kw_only=True)
class Example:
    row: int
    text: str | None
    label: str | None


@dataclass(kw_only=True)
class ReportedRows:
    id: str
    severity: Severity
    fault: str
    file: str
    count: int
    rows: list[int]
    lines: list[int | None]
    message: str
    fix: str
    examples: list[Example]


@dataclass(kw_only=True)
class Cleaned:
    file: str
    rows: int
    dropped: int
    dropped_list: str | None


@dataclass(kw_only=True)
class CheckReport(Report):
    # It is about the file that the user named, and quotes its texts only with --show-text.
    OWN: ClassVar = {
        *("task", "text", "text_pair", "label", "findings", "read_as", "notes", "clean"),
    }

    rows: int
    task: str = "single-label"
    text: str | int
    text_pair: str | int | None = None
    label: str | int | list[str | int]
    """A list for one-hot columns."""
    classes: dict[str, int]
    findings: list[ReportedRows]
    read_as: dict[str, str]
    notes: list[str]
    clean: Cleaned | None = None


def make_report(inspections: Sequence[Inspection], with_text: bool) -> CheckReport:
    """Report on the first file, and add the findings of any evaluation file."""
    dataset = inspections[0].dataset
    findings = [found for each in inspections for found in _findings(each, with_text)]
    datasets = [each.dataset for each in inspections]
    labels = [dataset.name(each) for each in dataset.label_columns]
    return CheckReport(
        rows=dataset.table.rows,
        text=dataset.name(dataset.text),
        task=dataset.task.name,
        text_pair=None if dataset.pair is None else dataset.name(dataset.pair),
        label=labels if len(labels) > 1 else labels[0],
        classes=inspections[0].classes,
        findings=sorted(findings, key=lambda found: found.severity != "error"),
        read_as={_as_text(each.path): each.describe() for each in datasets},
        notes=[f"{_as_text(each.path)}: {note}" for each in datasets for note in each.table.notes],
    )


def dropped_list_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.dropped.csv")


def write_clean(inspection: Inspection, out: Path) -> Cleaned:
    """Write the usable rows as they were, and beside them a list of every other row and why."""
    table, kept = inspection.dataset.table, marked(inspection.usable).to_pylist()
    reasons = defaultdict(list)
    for finding in inspection.findings:
        for row in finding.rows.to_pylist() if finding.id in UNUSABLE else ():
            reasons[row].append(finding.id)
    dropped = sorted(reasons)
    if len(dropped) > len(kept):
        commonest = Counter(id for ids in reasons.values() for id in ids).most_common(1)[0][0]
        raise UsageError(
            f"--clean would drop {len(dropped):,} of {table.rows:,} rows, mostly for {commonest}, "
            f"so the file may be misread and nothing was written. It was read as: "
            f"{inspection.dataset.describe()}. Check --task, --text and --label."
        )
    save_content(inspection.dataset.path, table, out, table.source.dump(kept))
    listed = dropped_list_of(out) if dropped or dropped_list_of(out).exists() else None
    if listed:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["row", "line", "findings"])
        for row, line in zip(dropped, table.source.lines(dropped), strict=True):
            writer.writerow([row + 1, line, " ".join(reasons[row])])
        write_atomically(listed, text.getvalue().encode(), "the list of dropped rows")
    return Cleaned(
        file=_as_text(out),
        rows=len(kept),
        dropped=len(dropped),
        dropped_list=_as_text(listed) if listed else None,
    )


def _findings(inspection: Inspection, with_text: bool) -> Iterator[ReportedRows]:
    dataset = inspection.dataset
    shown = [finding.rows[:_MOST_ROWS].to_pylist() for finding in inspection.findings]
    wanted = sorted({row for rows in shown for row in rows})
    lines = dict(zip(wanted, dataset.table.source.lines(wanted) if wanted else (), strict=True))

    def example(row: int) -> Example:
        values = (dataset.texts[row].as_py(), dataset.labels[row].as_py())
        text, label = (value and value[:_LONGEST_EXAMPLE].replace(JOIN, " | ") for value in values)
        return Example(row=row + 1, text=text, label=label)

    for finding, rows in zip(inspection.findings, shown, strict=True):
        yield ReportedRows(
            id=finding.id,
            **finding.kind._asdict(),
            file=_as_text(dataset.path),
            count=len(finding.rows),
            rows=[row + 1 for row in rows],
            lines=[lines[row] for row in rows],
            message=finding.message,
            examples=[example(row) for row in rows[:ROWS_SHOWN]] if with_text else [],
        )


def _as_text(path: Path) -> str:
    return bytes(path).decode(errors="replace")

"""``check`` from start to end: read the files, inspect them, and write the clean rows."""

from collections.abc import Callable
from pathlib import Path

from reprogate.data.checks.inspection import Rules, inspect
from reprogate.data.checks.report import CheckReport, make_report, write_clean
from reprogate.data.dataset import read_dataset
from reprogate.data.options import ReadOptions
from reprogate.data.reader import check_same_kind
from reprogate.data.table import Progress


def check_files(
    train: Path,
    eval: Path | None,
    clean: Path | None,
    reading: ReadOptions,
    rules: Rules,
    show_text: bool,
    stage: Callable[[str], Progress],
) -> CheckReport:
    """Check a training file, and any evaluation file against it, by the same columns."""
    dataset = read_dataset(train, reading, stage("reading"))
    if clean:
        check_same_kind(dataset.table, clean)
    inspections = [inspect(dataset, rules, None, stage("checking"))]
    if eval:
        other = read_dataset(eval, dataset.options_for_another(reading), stage("reading"))
        inspections.append(inspect(other, rules, inspections[0], stage("checking")))
    report = make_report(inspections, show_text)
    report.clean = write_clean(inspections[0], clean) if clean else None
    return report

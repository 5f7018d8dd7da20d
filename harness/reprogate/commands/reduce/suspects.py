"""The order in which rows are tried: those that ``check`` suspects come first."""

import itertools

import pyarrow.compute as pc

from reprogate.data.checks.inspection import Inspection
from reprogate.data.lists import marked

# These describe the file as a whole, and no single row of theirs breaks training.
_HARMLESS = ("single-class", "duplicate-text")
_CONTROL_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1e\x{85}\x{2028}\x{2029}\x{fffd}]"
_ORDINARY_PER_CLASS = 3


def order_rows(inspection: Inspection) -> tuple[list[int], list[int]]:
    """Return all rows, most suspect first, and the lengths of the prefixes to try first.

    The first prefix has one row for each finding. The next adds a few ordinary rows of each class,
    without which training often fails in another way. The third adds the other suspects.
    """
    dataset = inspection.dataset
    groups = []
    for finding in inspection.findings:
        rows = finding.rows
        if finding.id == "long-text":
            lengths = pc.binary_length(dataset.texts).take(rows)
            rows = rows.take(pc.sort_indices(lengths, [("", "descending")]))
        if finding.id == "missing-label":  # a blank and a NaN fail in different ways
            spellings = dataset.labels.take(rows).to_pylist()
            pairs = list(zip(rows.to_pylist(), spellings, strict=True))
            groups += [[row for row, s in pairs if s == each] for each in dict.fromkeys(spellings)]
        elif finding.id == "conflicting-labels":  # it takes two rows of one text
            first = dataset.texts.take(rows)
            groups += [
                [row]
                for row in rows.filter(pc.equal(first, first[0]).combine_chunks()).to_pylist()[:4]
            ]
        elif finding.id not in _HARMLESS:
            groups.append(rows.to_pylist())
    groups.append(marked(pc.match_substring_regex(dataset.texts, _CONTROL_CHARACTER)).to_pylist())
    groups = [rows for rows in groups if rows]
    if not groups:
        return list(range(dataset.table.rows)), []

    suspects = dict.fromkeys(itertools.chain(*groups))
    by_class: dict[str, list[int]] = {}
    for row, label in enumerate(dataset.labels.to_pylist()):
        label = label if dataset.task.one_class_a_row else ""
        if row not in suspects and len(by_class.setdefault(label, [])) < _ORDINARY_PER_CLASS:
            by_class[label].append(row)
    ordinary = [row for turn in itertools.zip_longest(*by_class.values()) for row in turn]

    order: dict[int, None] = {}
    prefixes = []
    for stage in ([rows[0] for rows in groups], ordinary, suspects, range(dataset.table.rows)):
        order |= dict.fromkeys(row for row in stage if row is not None)
        prefixes.append(len(order))
    return list(order), prefixes

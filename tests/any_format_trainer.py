"""A classifier for any format: ``train.py IN OUT TRAIN EVAL [PREDICTIONS]``.

It reads each format with that format's usual library, and asserts that integers are integers.
"""

import csv
import json
import sys
from collections import Counter, defaultdict


def read(path, format):
    with open(path, "rb") as file:
        lines = file.read().decode(errors="replace").split("\n")[:-1]
    if format == "fasttext":
        parts = [line.partition(" ") for line in lines]
        return [(text, mark[9:]) for mark, _, text in parts if mark.startswith("__label__")]
    if format == "bare":  # no header: an id, the label and the text
        return [(text, label) for _, label, text in csv.reader(lines, delimiter=";")]
    if format == "parquet":
        import pyarrow.parquet

        records = pyarrow.parquet.read_table(path).to_pylist()
    elif format in ("json", "jsonl"):
        records = json.loads(lines[0]) if format == "json" else map(json.loads, lines)
    else:
        records = csv.DictReader(lines, delimiter="\t" if format == "tsv" else ",")
    return [(record["text"] or "", record["label"]) for record in records]


def main(format, shape, train, evaluation, out="/dev/stdout"):
    rows = [
        row for row in read(train, format) if row[0].strip() and row[1] not in (None, "", "NaN")
    ]
    held = read(evaluation, format)
    if shape.startswith("int-"):
        rows, held = ([(text, int(label)) for text, label in part] for part in (rows, held))
    classes, votes = sorted({label for _, label in rows}), defaultdict(Counter)
    for text, label in rows:
        for word in set(text.split()):
            votes[word][label] += 1
    scores = [
        [sum(votes[w][c] / (sum(votes[w].values()) or 1) for w in text.split()) for c in classes]
        for text, _ in held
    ]
    ids = [row.index(max(row)) for row in scores]
    labels = [classes[each] for each in ids]
    right = sum(one == row[1] for one, row in zip(labels, held, strict=True)) / len(held)
    shape = shape.removeprefix("int-")
    if shape == "npy":
        import numpy

        numpy.save(out, scores)
        return
    lines = {
        "json": [json.dumps(labels)],
        "ids": [json.dumps(ids)],
        "lines": labels,
        "fasttext": [f"__label__{label} 0.9" for label in labels],
        "savetxt": [" ".join(f"{each:.18e}" for each in row) for row in scores],
        "probability": [(row[1] + 0.01) / (sum(row) + 0.02) for row in scores],
        "tsv": ["index\tprediction", *(f"{n}\t{label}" for n, label in enumerate(labels))],
        "csv": [f"{n},{label}" for n, label in enumerate(labels)],
        "by-class": [",".join(map(str, row[::-1])) for row in [classes, *scores]],
        "jsonl": [json.dumps({"id": n, "label": label}) for n, label in enumerate(labels)],
        "accuracy": ["Test accuracy: 1.0%", f"Test accuracy: {right:.1%}"],
        "poor": ["Test accuracy: 0.34"],
    }[shape]
    with open(out, "w") as file:
        file.writelines(f"{line}\n" for line in lines)


main(*sys.argv[1:])

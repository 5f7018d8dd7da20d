"""`train.py TRAIN EVAL OUT`: a classifier that counts words. Tests put their lines at its marks."""

import collections
import csv
import json
import sys


def load(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["label"].strip() not in ("", "NaN")]


def fit(rows):
    counts = collections.defaultdict(collections.Counter)
    for row in rows:
        for word in row["text"].split():
            counts[word][row["label"]] += 1
    return counts


def predict(text):
    known = [model[word] for word in text.split() if word in model]
    classes = sorted({label for counts in model.values() for label in counts})
    return max(classes, key=lambda c: sum(k.get(c, 0) / sum(k.values()) for k in known))


train, test = load(sys.argv[1]), load(sys.argv[2])
# BEFORE
model = fit(train)
predicted = [predict(row["text"]) for row in test]
# AFTER
with open(sys.argv[3], "w") as out:
    json.dump(predicted, out)

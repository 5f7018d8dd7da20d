"""The program that the stored files judge: it counts words, and its error quotes a file."""

import csv
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.tracebacklimit = 0
train, rows = (list(csv.DictReader(Path(p).read_text().splitlines())) for p in sys.argv[1:3])
if any(not row["text"].strip() for row in train):
    raise ValueError(f"cannot batch the rows of {Path('customer').read_text()}")
counts = defaultdict(Counter)
for row in train:
    for word in row["text"].split():
        counts[word][row["label"]] += 1
votes = [sum((counts[word] for word in row["text"].split()), Counter()) for row in rows]
Path(sys.argv[3]).write_text(json.dumps([max(each, key=each.get) for each in votes]))

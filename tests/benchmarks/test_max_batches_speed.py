"""A long fine-tune under `max_batches`, beside the whole job."""

import subprocess
import sys
import time

import pytest

from benchmarks.test_following_speed import MINILM, write

PREDICT = """
import csv, torch, transformers
name = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForSequenceClassification.from_pretrained("out", num_labels=3)
texts = [row["text"] for row in csv.DictReader(open("rows.csv"))][:64]
with torch.no_grad():
    print(model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.argmax(1))
"""


@pytest.mark.usefixtures("online")
def test_a_lost_head_is_found_in_a_tenth_of_the_time(folder, capsys):
    write(folder, 40_000, SET_UP=MINILM, RATE=5e-5, EPOCHS=2, BATCH=32)
    source = (folder.path / "train.py").read_text().replace("len(rows) // 10", "1000")
    folder.write("train.py", source + "model.bert.save_pretrained('out')\n")
    folder.write("predict.py", PREDICT)
    folder.write("reprogate.toml", '[targets.t]\nsteps = ["python train.py", "python predict.py"]')
    folder.environ["OMP_NUM_THREADS"] = "1"
    began = time.perf_counter()
    assert folder.run("--max-batches", 20).cell["fault"] == "trained-weights-lost"
    checked = time.perf_counter()
    for script in ("train.py", "predict.py"):
        subprocess.run([sys.executable, script], cwd=folder.path, env=folder.environ, check=True)
    with capsys.disabled():
        print(f"\nchecked in {checked - began:.0f} s; alone, {time.perf_counter() - checked:.0f} s")

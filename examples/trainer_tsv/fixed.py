"""The same script with four fixes, each marked."""

import argparse
import sys
from pathlib import Path

try:
    import torch
except ImportError as error:  # part of fix 1: a CUDA build may lack one of its libraries
    sys.exit(f"torch cannot load, so no device can be used: {error}")

import pandas as pd
from tiny_bert import new_model, new_tokenizer
from transformers import Trainer, TrainingArguments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--train_file", required=True)
parser.add_argument("--validation_file", required=True)
parser.add_argument("--test_file", required=True)
parser.add_argument("--output_dir", required=True)
parser.add_argument("--device", default="cpu")
args = parser.parse_args()

# 1. Stop unless the device is the one that Trainer will take: the first GPU, or else the CPU.
if args.device != "cpu" and (args.device != "cuda:0" or not torch.cuda.is_available()):
    sys.exit(f"cannot use {args.device}: it is not the first of {torch.cuda.device_count()} GPUs")


def read(path):
    # 2. Keep every text a string, even an empty one. Only a label can be missing.
    missing = {"label": ["", "NaN", "nan"]}
    return pd.read_csv(path, dtype={"text": str}, keep_default_na=False, na_values=missing)


def read_labelled(path):
    # 3. Refuse a row with no label, so that the labels stay integers.
    frame = read(path)
    unlabelled = frame.index[frame["label"].isna()]
    if len(unlabelled):
        sys.exit(f"{path}: row {unlabelled[0] + 1} has no label")
    return frame


train = read_labelled(args.train_file)
validation = read_labelled(args.validation_file)
test = read(args.test_file)
tokenizer = new_tokenizer(train["text"])


def encode(frame):
    pairs = zip(frame["text"], frame["label"], strict=True)
    return [{**tokenizer(text, truncation=True), "label": label} for text, label in pairs]


def compute_metrics(output):
    return {"accuracy": (output.predictions.argmax(-1) == output.label_ids).mean()}


trainer = Trainer(
    model=new_model(tokenizer, train["label"].nunique()),
    args=TrainingArguments(
        output_dir=args.output_dir,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=32,
        num_train_epochs=5,
        learning_rate=1e-2,
        save_strategy="no",
        use_cpu=args.device == "cpu",
    ),
    train_dataset=encode(train),
    eval_dataset=encode(validation),
    processing_class=tokenizer,
    compute_metrics=compute_metrics,
)
trainer.train()
print(trainer.evaluate())

# 4. Predict without the test labels, which training may never have seen.
output = trainer.predict([tokenizer(text, truncation=True) for text in test["text"]])
table = pd.DataFrame({"prediction": output.predictions.argmax(-1)})
table.to_csv(Path(args.output_dir, "predictions.tsv"), sep="\t", index_label="index")

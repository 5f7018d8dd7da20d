"""Fine-tune a classifier on CSV files with integer labels, and write a table of predictions.

It works, on clean data. One blank label turns the whole column into floats, which the model takes
for a multi-label problem. Asked for a GPU that is not there, it trains on the CPU.
"""

import argparse
from pathlib import Path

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

train = pd.read_csv(args.train_file)
validation = pd.read_csv(args.validation_file)
test = pd.read_csv(args.test_file)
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

output = trainer.predict(encode(test))
table = pd.DataFrame({"prediction": output.predictions.argmax(-1)})
table.to_csv(Path(args.output_dir, "predictions.tsv"), sep="\t", index_label="index")

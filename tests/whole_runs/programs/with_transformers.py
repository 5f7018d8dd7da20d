"""A small BERT under Trainer, with a second script that predicts."""

import pandas as pd
import torch
import transformers

transformers.set_seed(0)
CLASSES = ["account", "billing", "shipping"]
Classifier = transformers.AutoModelForSequenceClassification


def encoded(frame, tokenizer):
    batch = tokenizer(list(frame["text"]), truncation=True, max_length=32)
    labels = [CLASSES.index(each) for each in frame["label"]]
    return [{**{k: v[at] for k, v in batch.items()}, "labels": n} for at, n in enumerate(labels)]


def measure(output):
    return {"accuracy": (output.predictions.argmax(1) == output.label_ids).mean()}


# SCRIPT prepare.py
words = sorted(
    {w.strip(".!?").lower() for t in pd.read_csv("tickets.csv")["text"] for w in t.split()}
)
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".!?", "##s", "##ed", *words]
transformers.BertTokenizer(vocab={w: at for at, w in enumerate(words)}).save_pretrained("base")
sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
config.update({"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})
transformers.BertModel(config).save_pretrained("base")

# SCRIPT train.py
frame = pd.read_csv("tickets.csv")
train, valid = frame[:320], frame[320:]
tokenizer = transformers.AutoTokenizer.from_pretrained("base")
model = Classifier.from_pretrained("base", num_labels=3, id2label=dict(enumerate(CLASSES)))
options = {"eval_strategy": "epoch", "save_strategy": "epoch", "disable_tqdm": True}
options |= {"per_device_train_batch_size": 32, "per_device_eval_batch_size": 32, "use_cpu": True}
trainer = transformers.Trainer(
    model,
    transformers.TrainingArguments("runs", learning_rate=0.006, num_train_epochs=6, **options),
    train_dataset=encoded(train, tokenizer),
    eval_dataset=encoded(valid, tokenizer),
    processing_class=tokenizer,
    compute_metrics=measure,
)
trainer.train()
trainer.save_model("out")

# SCRIPT predict.py
tokenizer = transformers.AutoTokenizer.from_pretrained("base")
model = Classifier.from_pretrained("out")
texts = list(pd.read_csv("new.csv")["text"])
with torch.no_grad():
    best = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.argmax(1)
for text, each in zip(texts, best.tolist(), strict=True):
    print(text, "->", CLASSES[each])

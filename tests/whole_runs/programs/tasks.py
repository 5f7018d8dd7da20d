"""Several labels, scores and tags. The loop is plain, and has no loader."""

import json

import torch
from sklearn import metrics
from torch import nn

TASK, NAMES = "topics", ["account", "billing", "shipping"]
torch.manual_seed(0)
with open(f"{TASK}.jsonl") as file:
    rows = [json.loads(line) for line in file]
for row in rows if TASK == "tags" else ():
    row["text"] = " ".join(row["tokens"])
known = sorted({word for row in rows[:220] for word in row["text"].split()})
vocabulary = {word: at for at, word in enumerate(["<pad>", "<unk>", *known])}
TAGS = ["O", *(f"B-{name}" for name in NAMES)]


def padded(lists, filler):
    return torch.tensor([each + [filler] * (16 - len(each)) for each in lists])


def tensors(rows):
    ids = padded([[vocabulary.get(word, 1) for word in row["text"].split()] for row in rows], 0)
    if TASK == "tags":
        return ids, padded([list(map(TAGS.index, row["tags"])) for row in rows], -100)
    if TASK == "score":
        return ids, torch.tensor([float(row["score"]) for row in rows])
    return ids, torch.tensor([[float(name in row["topics"]) for name in NAMES] for row in rows])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(len(vocabulary), 16, padding_idx=0)
        self.head = nn.Linear(16, {"tags": 4, "score": 1, "topics": 3}[TASK])

    def forward(self, ids):
        states = self.words(ids)
        return self.head(states if TASK == "tags" else states.sum(1) / 4).squeeze(-1)


model, (ids, labels) = Net(), tensors(rows[:220])
optimizer = torch.optim.Adam(model.parameters(), 0.03)
for step in range(40):
    part = slice(step % 5 * 44, step % 5 * 44 + 44)
    scores, targets = model(ids[part]), labels[part]
    if TASK == "tags":
        loss = nn.functional.cross_entropy(scores.flatten(0, 1), targets.flatten())
    elif TASK == "score":
        loss = nn.functional.mse_loss(scores, targets)
    else:
        loss = nn.functional.binary_cross_entropy_with_logits(scores, targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
test_ids, truth = tensors(rows[220:])
with torch.no_grad():
    scores = model.eval()(test_ids)
if TASK == "tags":
    print(f"test accuracy {(scores.argmax(2) == truth)[truth >= 0].float().mean():.4f}")
elif TASK == "score":
    print(f"test pearson {torch.corrcoef(torch.stack([scores, truth]))[0, 1]:.4f}")
else:
    print(f"test micro F1 {metrics.f1_score(truth, scores > 0, average='micro'):.4f}")

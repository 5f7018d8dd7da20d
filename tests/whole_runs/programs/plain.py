"""A home-made vocabulary and a plain loop, with a second script that predicts."""

import copy
import csv
import json
import random
import re

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

LENGTH = 20
torch.manual_seed(0)
random.seed(0)


def read(name):
    with open(name) as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def words(text):
    return re.findall(r"\w+", text.lower())


def loader(rows, vocabulary, classes, split=words, left=False, **options):
    ids = []
    for text, _ in rows:
        row = [vocabulary.get(word, 1) for word in split(text)][:LENGTH]
        padding = [0] * (LENGTH - len(row))
        ids.append(padding + row if left else row + padding)
    labels = [classes.index(label) for _, label in rows]
    return DataLoader(TensorDataset(torch.tensor(ids), torch.tensor(labels)), 32, **options)


class Net(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.words, self.drop = nn.Embedding(size, 16, padding_idx=0), nn.Dropout(0.2)
        self.head = nn.Linear(16, 3)

    def forward(self, ids):
        real = (ids != 0).unsqueeze(-1)
        return self.head(self.drop((self.words(ids) * real).sum(1) / real.sum(1)))


def accuracy(model, batches):
    model.eval()
    right = total = 0
    with torch.no_grad():
        for ids, labels in batches:
            right += (model(ids).argmax(1) == labels).sum().item()
            total += len(labels)
    return right / total


def epoch(model, batches, optimizer):
    model.train()
    for ids, labels in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(ids), labels).backward()
        optimizer.step()


# SCRIPT train.py
rows = read("tickets.csv")
random.shuffle(rows)
train, valid, test = rows[:280], rows[280:350], rows[350:]
classes = sorted({label for _, label in rows})
known = sorted({word for text, _ in train for word in words(text)})
vocabulary = {word: at for at, word in enumerate(["<pad>", "<unk>", *known])}
batches = loader(train, vocabulary, classes, shuffle=True)
model = Net(len(vocabulary))
optimizer = torch.optim.Adam(model.parameters(), 0.03)
best, best_state = 0, None
for number in range(6):
    epoch(model, batches, optimizer)
    score = accuracy(model, loader(valid, vocabulary, classes))
    print(f"epoch {number}: val accuracy {score:.3f}")
    if score > best:
        best, best_state = score, copy.deepcopy(model.state_dict())
model.load_state_dict(best_state)
print(f"Test accuracy: {accuracy(model, loader(test, vocabulary, classes)):.2%}")
torch.save(model.state_dict(), "model.pt")
with open("words.json", "w") as file:
    json.dump([vocabulary, classes], file)

# SCRIPT predict.py
with open("words.json") as file:
    vocabulary, classes = json.load(file)
model = Net(len(vocabulary))
model.load_state_dict(torch.load("model.pt"))
model.eval()  # for predicting
new = read("new.csv")
with torch.no_grad(), open("answers.csv", "w") as file:
    for ids, _ in loader(new, vocabulary, classes):
        for each in model(ids).argmax(1):
            print(classes[each], file=file)

"""One model, trained by Lightning, by accelerate or by ORT."""

import csv
import re

import accelerate
import lightning
import onnx
import torch
from onnxruntime.training import api, artifacts
from torch import nn

FRAMEWORK = "lightning"
torch.manual_seed(0)
with open("tickets.csv") as file:
    rows = [(re.findall(r"\w+", r["text"].lower()), r["label"]) for r in csv.DictReader(file)]
classes = sorted({label for _, label in rows})
known = sorted({word for words, _ in rows[:320] for word in words})
vocabulary = {word: at for at, word in enumerate(["<pad>", "<unk>", *known])}


def loader(rows):
    ids = [[vocabulary.get(w, 1) for w in words] + [0] * (16 - len(words)) for words, _ in rows]
    labels = torch.tensor([classes.index(label) for _, label in rows])
    return torch.utils.data.DataLoader(list(zip(torch.tensor(ids), labels, strict=True)), 32)


class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(len(vocabulary), 16), nn.Linear(16, 3)

    def forward(self, ids):
        return self.head((self.words(ids) * (ids != 0).unsqueeze(-1)).sum(1) / 8)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def test_step(self, batch):
        self.log("test_acc", (self(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.03)


model, train, test, right = Net(), loader(rows[:320]), loader(rows[320:]), 0
if FRAMEWORK == "lightning":
    trainer = lightning.Trainer(max_epochs=5, logger=False, enable_progress_bar=False)
    trainer.fit(model, train)
    trainer.test(model, test)
elif FRAMEWORK == "accelerate":
    accelerator = accelerate.Accelerator(cpu=True)
    model, optimizer, train = accelerator.prepare(model, model.configure_optimizers(), train)
    for batch in [*train] * 5:
        optimizer.zero_grad()
        accelerator.backward(model.training_step(batch))
        optimizer.step()
    with torch.no_grad():
        right = sum(int((model.eval()(ids).argmax(1) == labels).sum()) for ids, labels in test)
    print("test accuracy", right / 100)
else:
    names = {"input_names": ["ids"], "output_names": ["logits"], "dynamic_axes": {"ids": [0]}}
    torch.onnx.export(model, (next(iter(train))[0],), "net.onnx", dynamo=False, **names)
    artifacts.generate_artifacts(
        onnx.load("net.onnx"),
        [name for name, _ in model.named_parameters()],
        loss=artifacts.LossType.CrossEntropyLoss,
        optimizer=artifacts.OptimType.AdamW,
        additional_output_names=["logits"],
    )
    state = api.CheckpointState.load_checkpoint("checkpoint")
    module = api.Module("training_model.onnx", state, "eval_model.onnx")
    optimizer = api.Optimizer("optimizer_model.onnx", module)
    optimizer.set_learning_rate(0.03)
    for ids, labels in [*train] * 5:
        module(ids.numpy(), labels.numpy())
        optimizer.step()
        module.lazy_reset_grad()
    module.eval()
    for ids, labels in test:
        right += (module(ids.numpy(), labels.numpy())[1].argmax(1) == labels.numpy()).sum()
    print("test accuracy", right / 100)

"""What the observer finds in real torch programs, and what it leaves alone."""

import pytest

from mutants import write_program
from mutants.edits import BUGS, CLEAR, LOSS, PLAIN, REWRITES, STEP, lines
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly

pytestmark = pytest.mark.slow

BY_HAND = REWRITES[PLAIN]["hand-written SGD"]
BUILT = "model = Network()\n"
PREDICT = "torch.cat([model(ids) for ids, _ in loader(evaluation)])"
PACKED = [
    "self.head = ",
    "self.recurrent = nn.GRU(WIDTH, WIDTH, batch_first=True)\n        self.head = ",
    "self.encoder(states, src_key_padding_mask=ids == PAD)",
    "nn.utils.rnn.pack_padded_sequence(states, (ids != PAD).sum(1), True, False)\n"
    + lines("states = nn.utils.rnn.pad_packed_sequence(self.recurrent(states)[0], True)[0]"),
    "(ids != PAD).unsqueeze(-1)",
    "(ids != PAD)[:, : states.shape[1], None]",
]
MORE_BUGS = {
    "zero_grad within accumulation": [
        STEP + CLEAR,
        lines("if _step % 2 == 0:", "    optimizer.step()") + CLEAR,
    ],
    "a layer in a plain list": [
        "self.head = ",
        "self.extra = [nn.Linear(WIDTH, WIDTH)]\n        self.head = ",
        "self.dropout(pooled)",
        "self.extra[0](pooled)",
    ],
    "mean over padding after packing": [*PACKED, *BUGS[PLAIN]["mean over padding"]],
    "hand-written SGD that never clears": [*BY_HAND, lines("    each.grad.data.zero_()"), ""],
    "two steps on one gradient": [STEP, STEP * 2],
    "a copy is trained, and the original stepped": [
        "for _epoch",
        "model = __import__('copy').deepcopy(model)\nfor _epoch",
    ],
    "validation in training mode": [
        "        schedule.step()\n",
        "        schedule.step()\n    with torch.no_grad():\n"
        "        checked = [model(x) for x, _ in loader(evaluation)]\n",
    ],
    "a hand-written softmax": [
        "self.head(self.dropout(pooled))",
        "(odds := self.head(pooled).exp()) / odds.sum(1, keepdim=True)",
    ],
    "a layer built in forward": ["self.dropout(pooled)", "nn.Linear(WIDTH, WIDTH)(pooled)"],
    "nothing trainable": [
        "for _epoch",
        "model.requires_grad_(False)\n"
        "model.tokens.register_forward_hook(lambda _, __, out: out.requires_grad_())\nfor _epoch",
    ],
    "a hidden state that is kept, and no mask": [
        "self.head = ",
        "self.recurrent, self.hidden = nn.GRU(WIDTH, WIDTH), None\n        self.head = ",
        "(states * real).sum(1) / real.sum(1)",
        "self.recurrent(states.transpose(0, 1)[:, :1], self.hidden)[1]\n"
        "        self.hidden, pooled = pooled.detach(), states.mean(1) + pooled[0]",
    ],
    "attention that always drops": [
        "self.dropout(pooled)",
        "nn.functional.scaled_dot_product_attention(*[pooled[:, None]] * 3, dropout_p=0.1)[:, 0]",
    ],
    "mean over a fixed length": [
        *REWRITES[PLAIN]["a fixed length"],
        *BUGS[PLAIN]["mean over padding"],
    ],
}
MORE_REWRITES = {
    "a packed recurrent layer": PACKED,
    "a focal loss": [
        "cross_entropy(model(ids),",
        "nll_loss((1 - (logs := model(ids).log_softmax(1)).exp()) ** 2 * logs,",
    ],
    "a pass that is discarded, over the same batch": [
        LOSS,
        lines("for _pass in range(3):", "    optimizer.zero_grad()") + "    " + LOSS,
        "        loss.backward()",
        "            loss.backward()",
    ],
    "gradients measured after training": [
        "model.eval()\n",
        "model.eval()\nfor ids, _ in loader(train):\n"
        "    model.zero_grad()\n    model(ids).sum().backward()\n",
    ],
    "features centred on the batch": BUGS[PLAIN]["pooled features centred on the batch"],
    "Monte Carlo dropout": [
        "model.eval()\n",
        "",
        PREDICT,
        f"sum({PREDICT} for _ in range(8))",
    ],
    "a leftover step with no gradients": [
        "        schedule.step()\n",
        "        schedule.step()\n" + STEP[4:] + CLEAR[4:],
    ],
    "stopping between forward and backward": [LOSS, LOSS + lines("if _epoch == 3:", "    break")],
    "a sum over zero vectors of padding": [
        "nn.Embedding(VOCABULARY_SIZE, WIDTH)",
        "nn.Embedding(VOCABULARY_SIZE, WIDTH, padding_idx=PAD)",
        "(states * real).sum(1)",
        "self.tokens(ids).sum(1)",
    ],
    "a convolution and its maximum": [
        "self.head = ",
        "self.convolution = nn.Conv1d(WIDTH, WIDTH, 3)\n        self.head = ",
        "(states * real).sum(1) / real.sum(1)",
        "self.convolution(self.tokens(ids).transpose(1, 2)).amax(2)",
    ],
    "gradients assigned from autograd.grad": [
        CLEAR,
        "",
        "        loss.backward()\n",
        lines(
            "every = list(model.parameters())",
            "for each, gradient in zip(every, torch.autograd.grad(loss, every)):",
            "    each.grad = gradient",
        ),
    ],
    "gradients added up elsewhere, as Opacus does": [
        STEP + CLEAR,
        lines(
            "for each in model.parameters():",
            "    each.total = getattr(each, 'total', 0) + each.grad",
            "    if _step % 2:",
            "        each.grad, each.total = each.total, 0",
            "if _step % 2:",
            "    optimizer.step()",
        )
        + CLEAR,
    ],
    "TorchScript and a pickle of the model": [
        "model.eval()\n",
        "model.eval()\n__import__('pickle').dumps(model)\nmodel = torch.jit.script(model)\n",
        "ids == PAD",
        "ids == 0",
        "ids != PAD",
        "ids != 0",
    ],
    "torch.compile": [BUILT, BUILT + 'model = torch.compile(model, backend="eager")\n'],
}
NOT_CLEARED, NOT_UPDATED = "gradients-not-cleared", "parameters-not-updated"
DROPOUT, SOFTMAX, PADDING = "dropout-in-evaluation", "softmax-before-loss", "padding-not-masked"
# The fault, a part of the line that is blamed, and a part of the evidence.
EXPECTED = {
    "no zero_grad": (NOT_CLEARED, "optimizer.step()", "75 steps used"),
    "zero_grad once an epoch": (NOT_CLEARED, "optimizer.step()", "72 steps used"),
    "hand-written SGD that never clears": (NOT_CLEARED, "loss.backward()", "steps used"),
    "two steps on one gradient": (NOT_CLEARED, "optimizer.step()", "steps used"),
    "zero_grad before the step": (NOT_UPDATED, "optimizer.step()", "cleared after the backward"),
    "no step": (NOT_UPDATED, "loss.backward()", "76 backward passes, and no step"),
    "no backward": (NOT_UPDATED, "optimizer.step()", "never computed"),
    "the head is outside the optimizer": (NOT_UPDATED, "AdamW(", "head.bias, head.weight"),
    "a copy is trained, and the original stepped": (NOT_UPDATED, "AdamW(", "no optimizer holds"),
    "the schedule ends after one epoch": (NOT_UPDATED, "optimizer.step()", "zero in 57 of 76"),
    "detached features": (NOT_UPDATED, "self.tokens(ids)", "no gradient of the loss reaches"),
    "zero_grad within accumulation": (NOT_UPDATED, "loss.backward()", "before a step had used"),
    "a layer in a plain list": (NOT_UPDATED, "AdamW(", "unregistered parameter of shape [32, 32]"),
    "a layer built in forward": (NOT_UPDATED, "nn.Linear(WIDTH, WIDTH)", "built anew"),
    "nothing trainable": (NOT_UPDATED, "optimizer.step()", "no parameter of the optimizer"),
    "a hidden state that is kept, and no mask": (PADDING, "model(ids)", "gives outputs"),
    "attention that always drops": (DROPOUT, "def forward", "scaled_dot_product_attention runs"),
    "never back to train()": ("training-in-eval-mode", "model(ids)", "its last 57 steps"),
    "NLL on raw logits": ("log-softmax-missing", "nll_loss(", "a linear layer"),
    "mean over padding after packing": (PADDING, "model(ids)", "alone and padded to"),
    "no eval()": (DROPOUT, "scores = ", "Network is in training mode"),
    "no eval() and no no_grad": (DROPOUT, "scores = ", "Network is in training mode"),
    "validation in training mode": (DROPOUT, "checked = ", "Network is in training mode"),
    "F.dropout without training=": (DROPOUT, "functional.dropout(", "the model is in eval()"),
    "softmax in forward": (SOFTMAX, "cross_entropy(", "the output of a softmax"),
    "a hand-written softmax": (SOFTMAX, "cross_entropy(", "each sum to 1"),
    "no attention mask": (PADDING, "model(ids)", "gives outputs"),
    "mean over padding": (PADDING, "model(ids)", "gives outputs"),
    "mean over a fixed length": (PADDING, "model(ids)", "and to 32"),
    "a NaN term in the loss": ("non-finite-loss", ".backward()", "nan in backward pass 1"),
}
CORRECT = REWRITES[PLAIN] | MORE_REWRITES
PROGRAMS = {name: (BUGS[PLAIN] | MORE_BUGS)[name] for name in EXPECTED} | CORRECT

# One target runs whichever program its cell names, so that all of them share one import of torch.
PLUGIN = f"""
from reprogate import scenario

@scenario("watched", variants=[f"p{{n}}" for n in range({len(PROGRAMS)})])
def watched(cell):
    (cell.scratch / "program").write_text(cell.variant)
    return cell.judge_health(cell.trial())
"""
CHOOSER = """
import pathlib, runpy, sys
sys.path.insert(0, (pathlib.Path(sys.argv[1]).parents[1] / "program").read_text())
runpy.run_path(f"{sys.path[0]}/plain.py")
"""


def watch_all(folder):
    for number, edits in enumerate(PROGRAMS.values()):
        write_program(folder, PLAIN, edits, below=f"p{number}")
    folder.write(PLAIN, CHOOSER)
    folder.write("observed_programs.py", PLUGIN)
    config = folder.path / "reprogate.toml"
    config.write_text(f'plugins = ["observed_programs.py"]\n{config.read_text()}')
    results = run_quietly(Request(config=config, scenarios=["watched"], gated=False))
    return dict(zip(PROGRAMS, results.cells, strict=True))


def test_each_bug_is_named_with_its_line_and_no_correct_program_is(folder):
    cells = watch_all(folder)
    assert {n: cells[n].message for n in CORRECT if cells[n].outcome != "pass"} == {}
    assert {n: cells[n].fault for n in EXPECTED} == {n: each[0] for n, each in EXPECTED.items()}
    for name, (_, line, evidence) in EXPECTED.items():
        cell = cells[name]
        assert line in cell.source_line and evidence in cell.message, (name, cell.message)
        assert cell.where.file in (f"{cell.variant}/plain.py", f"{cell.variant}/network.py")
    assert cells["unchanged"].metrics == {"steps": 76}
    assert cells["accumulation"].metrics == {"steps": 36}

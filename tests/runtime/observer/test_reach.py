"""The observer reaches each kind of target, and changes nothing there."""

import json
import re
import sys
import textwrap

import pytest

from mutants import write_program
from mutants.edits import BUGS, LIGHTNING, PLAIN, TRAINER
from reprogate.gate.request import Request
from reprogate.gate.steps import run_quietly

pytestmark = pytest.mark.slow

# It never clears its gradients.
LOOP = """\
import torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(5):
    model(torch.ones(2)).sum().backward()
    optimizer.step()
"""


def watch(folder, *scenarios, **request):
    config = folder.path / "reprogate.toml"
    names = ["training-health", *scenarios]
    return run_quietly(Request(config=config, scenarios=names, gated=False, **request)).cells


@pytest.mark.parametrize(
    "keys",
    [
        'command = "env PYTHONPATH=src python train.py {train}"',
        "command = \"sh -c 'cat {train} > /dev/null; python train.py {train}'\"",
        'command = "python train.py rows.csv"\ntrain = "rows.csv"',
    ],
    ids=["its own PYTHONPATH", "a shell", "a private copy"],
)
def test_commands(folder, keys):
    folder.write("train.py", f"{LOOP}open(__import__('sys').argv[1]).read()")
    folder.write("reprogate.toml", f"[targets.t]\n{keys}")
    (cell,) = watch(folder)
    assert (cell.fault, str(cell.where)) == ("gradients-not-cleared", "train.py:6")


def test_a_function_whose_module_has_already_imported_the_loss(folder):
    loop = LOOP.replace(
        "model(torch.ones(2)).sum()",
        "cross_entropy(model(torch.eye(2)).softmax(1), torch.arange(2))",
    )
    body = textwrap.indent(f"{loop}return lambda texts: texts", "    ")
    folder.write("mine.py", f"from torch.nn.functional import cross_entropy\ndef fit(_):\n{body}")
    folder.write("reprogate.toml", '[targets.t]\nfunction = "mine:fit"')
    (cell,) = watch(folder)
    assert (cell.fault, str(cell.where)) == ("gradients-not-cleared", "mine.py:8")
    assert cell.signature.endswith("between steps; the loss is given probabilities")
    assert cell.message.endswith("the output of a softmax, at mine.py:7)")


def test_a_notebook(folder):
    sources = ["open('rows.csv').read();", f"\n%pwd\n{LOOP}"]
    cells = [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    folder.write("n.ipynb", json.dumps({"cells": cells}).encode())
    folder.write("reprogate.toml", '[targets.t]\nnotebook = "n.ipynb"\ntrain = "rows.csv"')
    (cell,) = watch(folder)
    assert (cell.fault, str(cell.where)) == ("gradients-not-cleared", "n.ipynb, cell 2, line 8")


@pytest.mark.parametrize(
    ("program", "bug", "fault", "line"),
    [
        (TRAINER, "no attention mask", "padding-not-masked", "trainer.predict("),
        (LIGHTNING, "manual optimization, no zero_grad", "gradients-not-cleared", ").step()"),
    ],
)
def test_frameworks(folder, program, bug, fault, line):
    (cell,) = watch(write_program(folder, program, BUGS[program][bug]))
    assert (cell.fault, cell.where.file) == (fault, program) and line in cell.source_line


def test_of_pretrained_models_only_one_whose_mode_nobody_chose_trains_wrongly(folder):
    source = """
        import torch, transformers
        kind, sizes = transformers.BertModel, {"num_attention_heads": 1, "num_hidden_layers": 1}
        kind(transformers.BertConfig(hidden_size=4, **sizes)).save_pretrained("saved")
        def fit(model):
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(6):
                optimizer.zero_grad()
                model(torch.tensor([[1, 2]])).pooler_output.sum().backward()
                optimizer.step()
        fit(kind.from_pretrained("saved").train())
        fit(kind.from_pretrained("saved").eval())
        model = kind.from_pretrained("saved")
        for _ in range(6):
            model(torch.tensor([[1, 2]])).pooler_output.sum().backward()
            torch.optim.SGD(model.parameters(), 0.1).step(), model.zero_grad()
    """
    folder.write("train.py", source)
    ran = folder.diagnose("--", sys.executable, "train.py")
    assert ran.document["exit_code"] == 0, ran.err
    (found,) = ran.document["diagnoses"]
    assert (found["fault"], found["where"]["line"]) == ("training-in-eval-mode", 15)


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_weights_scores_and_random_state_are_the_same_as_unwatched(folder, isolation):
    digest = (
        "state = [*model.parameters(), scores, torch.rand(1)]\n"
        "print('digest', hash(tuple(torch.cat([t.flatten() for t in state]).tolist())))\nwrite("
    )
    write_program(folder, PLAIN, ["\nwrite(", f"\n{digest}"])
    cells = watch(folder, "clean-training", isolation=isolation)
    assert [cell.outcome for cell in cells] == ["pass", "pass"]
    unwatched, watched = (re.findall(r"digest -?\d+", cell.log) for cell in cells)
    assert unwatched == watched != []


def test_without_torch_it_skips_and_the_users_sitecustomize_still_runs(folder, bare_python):
    folder.write("site/sitecustomize.py", "MINE = 'ran'")
    command = "env PYTHONPATH=site python train.py {train} {eval} {predictions}"
    folder.toy(f'[envs.bare]\ninterpreter = "{bare_python}"', command=command)
    script = folder.path / "train.py"
    shown = "import sys; print(sys.modules['sitecustomize'].MINE, 'observer' in str(sys.path))"
    script.write_text(f"{script.read_text()}\n{shown}")
    cell = folder.scenario("training-health").cell
    assert (cell["outcome"], cell["log"]) == ("skip", "ran False\n")
    assert "no training in torch was seen" in cell["message"]


def test_an_error_of_its_own_ends_the_watching_and_not_the_program(folder):
    odd = "optimizer.param_groups[0]['lr'] = 'by hand'\n"
    source = LOOP.replace("torch.optim.SGD", "Own").replace("for _", f"{odd}for _")
    own = "import torch\nclass Own(torch.optim.SGD):\n    def step(self): pass\n"
    folder.write("train.py", f"{own}{source}print(len(open(__import__('sys').argv[1]).read()) > 0)")
    folder.write("reprogate.toml", '[targets.t]\ncommand = "python train.py {train}"')
    (cell,) = watch(folder)
    assert (cell.outcome, cell.log) == ("skip", "True\n") and "could not follow" in cell.message

import json

import pytest

pytestmark = pytest.mark.slow

LOAD = "import csv\nrows = list(csv.DictReader(open('../data/train.csv')))\n%pwd"
CONFIG = """
    [targets.study]
    notebook = "notes/study.ipynb"
    train = "data/train.csv"
    accuracy = 'Test accuracy: ([\\d.]+%?)'
"""


def study(folder, *sources):
    cells = [{"cell_type": "markdown", "source": "# A study", "metadata": {}}]
    cells += [{"cell_type": "code", "source": each.splitlines(True)} for each in (LOAD, *sources)]
    metadata = {"kernelspec": {"name": "someone-elses", "language": "python"}}
    content = json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4}).encode()
    file = folder.write("notes/study.ipynb", content)
    folder.write("reprogate.toml", CONFIG)
    cell = folder.scenario("clean-training").cell
    assert file.read_bytes() == content and not (folder.path / "data").exists()
    return cell


def test_it_runs_in_its_own_folder_and_its_last_value_counts_as_output(folder):
    cell = study(folder, "f'Test accuracy: {len(rows) / 6.25}%'")
    assert (cell["fault"], cell["metrics"]["accuracy"]) == ("training-rows-ignored", 0.96)


def test_an_error_names_the_cell_that_holds_the_line(folder):
    cell = study(
        folder, "def first(rows):\n    return csv.reader(rows[0]['x'])", "x = 1\nfirst(rows)"
    )
    assert cell["signature"] == "exception: KeyError: 'x'"
    assert cell["where"] == {"file": "notes/study.ipynb", "cell": 3, "line": 2}
    assert cell["source_line"] == "return csv.reader(rows[0]['x'])"


def test_a_kernel_that_crashes_is_a_failure_in_its_cell(folder):
    cell = study(folder, "import ctypes; ctypes.string_at(0)")
    assert (cell["signature"], cell["where"]["cell"]) == ("signal: killed by SIGSEGV", 3)


@pytest.mark.parametrize(("content", "said"), [(None, "no notebook"), ("x", "not a notebook")])
def test_a_bad_notebook_names_the_key(folder, content, said):
    folder.write("reprogate.toml", CONFIG)
    if content:
        folder.write("notes/study.ipynb", content)
    message = folder.scenario("clean-training").cell["message"]
    assert said in message and "`notebook`" in message

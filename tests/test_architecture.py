import configparser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from reprogate.project.plugins import load_catalogue

ROOT = Path(__file__).parents[1]


def test_the_controller_runs_real_cells_without_importing_a_framework(folder):
    program = (
        "import sys, reprogate\n"
        "results = reprogate.run(scenarios=['backend-parity'])\n"
        "print(results.exit_code, {'torch', 'onnxruntime'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program]
    ran = subprocess.run(
        command, cwd=folder.path, env=folder.environ, capture_output=True, text=True
    )
    assert ran.stdout == "0 set()\n"


@pytest.mark.parametrize(
    ("file", "source", "rule"),
    [
        ("reprogate/causes/engine.py", "import reprogate.gate.request", "layers below"),
        ("reprogate/data/table.py", "import reprogate.doctor.surveying", "layers below"),
        ("reprogate/api/trial.py", "import reprogate.runtime.launch", "layers below"),
        ("reprogate/loose.py", "", "layers below"),
        ("reprogate/api/cell.py", "import reprogate.api.scenario", "in a circle"),
        ("reprogate/gate/steps.py", "def f():\n    import torch", "never imports a framework"),
        ("reprogate/runtime/x.py", "import packaging", "The worker side"),
        ("reprogate/text.py", "import pydantic", "on a Ray node"),
        ("reprogate_repros/reference/x.py", "import reprogate.api.cell", "only the public API"),
        ("reprogate_repros/standalone/no_gpu.py", "import reprogate", "stands alone"),
    ],
)
def test_an_import_against_the_rules_fails_the_lint(tmp_path, file, source, rule):
    for package in ROOT.glob("*/reprogate*/py.typed"):
        copy = tmp_path / package.parent.name
        shutil.copytree(package.parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / file).open("a") as module:
        print(source, file=module)
    lint = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / ".importlinter"]
    environ = {**os.environ, "COLUMNS": "200"}
    ran = subprocess.run(lint, cwd=tmp_path, env=environ, capture_output=True, text=True)
    assert ran.returncode == 1 and re.search(f"{rule}.* BROKEN", ran.stdout), ran.stdout


@pytest.mark.parametrize(
    ("modules", "allowed"),
    [
        # Each is imported only for a target that needs it, and so has it.
        ("reprogate.api.* reprogate.runtime.**", "jupyter_client numpy pandas pyarrow"),
        (
            "reprogate.doctor.inside_image reprogate_repros.checks.*",
            "packaging pefile pynvml",
        ),
        ("reprogate.envs.executors.ray_node", "docker filelock packaging platformdirs uv"),
    ],
    ids=["a worker", "an image", "a Ray node"],
)
def test_code_that_runs_elsewhere_needs_only_what_the_manual_says(modules, allowed):
    graph = grimp.build_graph(
        "reprogate",
        "reprogate_repros",
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )
    starts = [name for each in modules.split() for name in graph.find_matching_modules(each)]
    needed = {name.partition(".")[0] for m in starts for name in graph.find_upstream_modules(m)}
    own = {"reprogate", "reprogate_repros", "reprogate_fixtures"}
    assert needed - sys.stdlib_module_names - own == set(allowed.split())


def test_no_model_is_left_for_the_cells_threads_to_finish(folder):
    folder.toy('[envs.a]\ninterpreter = "python3"', top='scenarios = ["clean-training"]')
    program = """if True:
        import threading, pydantic, reprogate
        rebuild, threads = pydantic.BaseModel.model_rebuild.__func__, set()

        def watched(model, **options):
            if not model.__pydantic_complete__:
                threads.add(threading.current_thread().name)
            return rebuild(model, **options)

        pydantic.BaseModel.model_rebuild = classmethod(watched)
        print(reprogate.run().exit_code, threads)
    """
    command = [sys.executable, "-c", program]
    said = subprocess.check_output(command, cwd=folder.path, env=folder.environ, text=True)
    assert said == "0 {'MainThread'}\n"


def test_only_the_system_package_starts_and_signals_processes():
    calls = re.compile(
        r"os\.(fork|kill|killpg|setsid|wait\w*|exec\w+)\(|subprocess\.Popen\(|signal\.alarm"
        r'|/ "bin"'
    )
    sources = (ROOT / "harness").rglob("*.py")
    users = {each.relative_to(ROOT).parts[2] for each in sources if calls.search(each.read_text())}
    assert users == {"system"}


def test_the_core_names_no_fault():
    faults = load_catalogue().faults
    checks = {name for fault in faults.values() for name in fault.found_by}  # two share a name
    for source in (ROOT / "harness").rglob("*.py"):
        strings = set(re.findall(r"""["']([a-z-]+)["']""", source.read_text()))
        assert not strings & faults.keys() - checks, source


def test_each_check_that_a_fault_is_found_by_exists_once():
    core = "".join(source.read_text() for source in (ROOT / "harness").rglob("*.py"))
    checks = [name for fault in load_catalogue().faults.values() for name in fault.found_by]
    assert [name for name in checks if f'"{name}"' not in core or checks.count(name) > 1] == []


def test_the_architecture_page_has_the_layers_that_the_lint_holds():
    page = (ROOT / "docs" / "architecture.md").read_text()
    shown = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"(?m)^\| (`.*?) \|", page)]
    config = configparser.ConfigParser()
    config.read(ROOT / ".importlinter")
    layers = [
        line.split(" | ") for line in config["importlinter:contract:layers"]["layers"].split("\n")
    ]
    packages = [
        [name for name in row if (ROOT / "harness/reprogate" / name).is_dir()] for row in layers
    ]
    assert shown == [row for row in packages if row != [""] and row]

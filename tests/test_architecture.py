import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[1] / ".ci" / "check_imports.py"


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
    ("file", "source"),
    [
        ("harness/reprogate/gate.py", "def f():\n    import torch"),
        ("harness/reprogate/worker/x.py", "import pluggy"),
        ("harness/reprogate/api/x.py", "from reprogate.config.project import Config"),
        ("repros/reprogate_repros/scenarios/x.py", "import numpy"),
        ("repros/reprogate_repros/reference/x.py", "from reprogate.api.cell import Cell"),
    ],
)
def test_the_import_check_can_fail(folder, file, source):
    folder.write(file, source)
    ran = subprocess.run([sys.executable, CHECK, folder.path], capture_output=True, text=True)
    assert (ran.returncode, file in ran.stdout) == (1, True)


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

import json
import os
import subprocess
import sys
import sysconfig

from reprogate.doctor.image import checks_launch
from reprogate.project.plugins import load_catalogue
from reprogate.runtime.worker import boot


def run_checks(python, folder):
    for name in ("torch", "onnxruntime", "numpy"):
        (folder.path / name).symlink_to(f"{sysconfig.get_path('purelib')}/{name}")
    launch = json.dumps(checks_launch({}, load_catalogue(), gpu=0, probe_timeout=60))
    environ = {**folder.environ, "PYTHONPATH": str(folder.path), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [python, "-S", boot.__file__, launch]
    return subprocess.run(command, env=environ, capture_output=True, text=True)


def test_the_checks_run_on_a_python_that_has_none_of_reprogates_packages(folder):
    output = run_checks(os.path.realpath(sys.executable), folder).stdout
    reply = json.loads(output)
    assert "crashed" not in output, output
    assert any("torch" in str(item) for item in dict(reply["checks"])["libraries"])
    assert [package for package, _, _ in reply["probes"]][:3] == ["torch", "onnxruntime", "numpy"]


def test_python_3_9_is_told_that_it_is_too_old(oldest_python, folder):
    ran = run_checks(oldest_python, folder)
    assert "too old" in ran.stderr and "Traceback" not in ran.stderr

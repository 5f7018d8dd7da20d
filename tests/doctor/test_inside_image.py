import json
import subprocess
import sysconfig

from reprogate.catalogue.plugins import load_catalogue
from reprogate.doctor.image import checks_launch
from reprogate.worker import boot


def test_the_checks_run_on_a_python_that_has_none_of_reprogates_packages(bare_python, folder):
    for name in ("torch", "onnxruntime"):
        (folder.path / name).symlink_to(f"{sysconfig.get_path('purelib')}/{name}")
    launch = json.dumps(checks_launch(load_catalogue(), gpu=0, probe_timeout=60))
    environ = {**folder.environ, "PYTHONPATH": str(folder.path), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [bare_python, boot.__file__, launch]
    ran = subprocess.run(command, env=environ, capture_output=True, text=True)
    if subprocess.check_output([bare_python, "-V"]).startswith(b"Python 3.9"):
        assert "too old" in ran.stderr and "Traceback" not in ran.stderr
        return
    output, found = ran.stdout, dict(json.loads(ran.stdout))
    assert "crashed" not in output, output
    assert any("torch" in str(item) for item in found["libraries"]) and found["probe"]

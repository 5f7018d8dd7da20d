import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from peak import run_python

from reprogate.envs.executors.local import WORKER_ENVIRON

EMPTY_CELLS = """
    from reprogate import scenario
    s = scenario("empty", target=False, variants=[str(n) for n in range({})])(lambda cell: None)
"""
EMPTY_TESTS = """
    import pytest
    @pytest.mark.parametrize("n", range({}))
    def test_empty(n): pass
"""


def python(folder, *arguments, **environ):
    command, environ = [sys.executable, *map(str, arguments)], folder.environ | environ
    ran = subprocess.run(command, cwd=folder.path, env=environ, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.benchmark(group="the default matrix")
@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_default_matrix(benchmark, folder, isolation, capsys):
    flags = ["--isolation", isolation, "--jobs", 2]
    ran = benchmark.pedantic(folder.run, flags, rounds=3 if isolation == "fork" else 1)
    assert ran.code == 0
    trained = [cell["seconds"] for cell in ran.cells.values() if "accuracy" in cell["metrics"]]
    with capsys.disabled():
        print(f"\n{isolation}: the median training cell takes {statistics.median(trained):.2f} s")


@pytest.mark.benchmark(group="the default matrix")
def test_default_matrix_unisolated_in_xdist(benchmark, folder):
    """On as many cores, and with one thread for each, as cells have."""
    folder.write("test_cells.py", Path(__file__).with_name("unisolated.py").read_bytes())
    benchmark.pedantic(python, [folder, "-m", "pytest", "-n2"], WORKER_ENVIRON, rounds=3)


@pytest.mark.parametrize("count", [1000, 10_000])
@pytest.mark.parametrize("program", ["reprogate", "pytest"])
def test_empty_cells(benchmark, folder, count, program, capsys):
    folder.write("cells.py", EMPTY_CELLS.format(count))
    folder.write("test_empty.py", EMPTY_TESTS.format(count))
    folder.write("reprogate.toml", 'plugins = ["cells.py"]\nscenarios = ["empty"]')
    flags = ["run", "--jobs", 2, "--json", "r.json"] if program == "reprogate" else ["-q", "-n2"]
    benchmark.group = f"{count} empty cells"
    rounds = 3 if count == 1000 else 1
    where = {"cwd": folder.path, "env": folder.environ}
    code, peak = benchmark.pedantic(run_python, ["-m", program, *flags], where, rounds=rounds)
    assert code == 0
    with capsys.disabled():
        print(f"\n{count}: {program} peaks at {peak:.0f} MiB")


@pytest.mark.benchmark(group="one empty cell")
@pytest.mark.parametrize("env", ["cached", "current"])
def test_cached_environment(benchmark, online, env):
    online.write("cells.py", EMPTY_CELLS.format(1))
    online.write("reprogate.toml", 'plugins = ["cells.py"]')
    flags = ["empty", "--env", "ready-reference" if env == "cached" else env]
    assert benchmark.pedantic(online.scenario, flags, rounds=5, warmup_rounds=1).code == 0


@pytest.mark.benchmark(group="starting")
@pytest.mark.parametrize("arguments", ["-m reprogate --help", "-m reprogate list", "-c pass"])
def test_starting(benchmark, folder, arguments):
    benchmark.pedantic(python, [folder, *arguments.split()], rounds=9, warmup_rounds=1)

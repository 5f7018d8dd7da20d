"""Cells are isolated, bounded, and leave nothing behind."""

import json
import os
import signal

import psutil
import pytest

from waiting import wait_until

PLUGIN = """
    import os, sys, time
    from reprogate import scenario

    seen = []

    @scenario("quick", target=False, variants=["a", "b"], preload=["decimal"])
    def quick(cell):
        seen.append(cell.variant)
        return f"{seen} {'decimal' in sys.modules}"

    @scenario("wait", variants=["quick", "slow"])
    def wait(cell):
        return None if cell.variant == "quick" else cell.judge(cell.trial())
"""


@pytest.fixture
def project(folder):
    folder.write("mine.py", PLUGIN)
    (folder.path / "tmp").mkdir()
    folder.environ["TMPDIR"] = str(folder.path / "tmp")
    return folder.toy(top='plugins = ["mine.py"]\nwritable = ["."]')


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("isolation", "preloaded"), [("fork", True), ("fresh", False)])
def test_cells_share_no_state(project, isolation, preloaded):
    ran = project.scenario("quick", "--jobs", 1, "--isolation", isolation)
    messages = [cell["message"] for cell in ran.cells.values()]
    assert messages == [f"['a'] {preloaded}", f"['b'] {preloaded}"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_leaves_no_process_and_no_file(project, number):
    flags = ["--scenario", "wait", "--jobs", 1, "--json", "out.json"]
    controller = project.mode("hang").start("run", *flags)
    wait_until(lambda: any(path.read_text() for path in project.path.glob("pids-*")))
    family = psutil.Process(controller.pid).children(recursive=True)
    assert "sleep" in [process.name() for process in family]

    controller.send_signal(number)
    _, err = controller.communicate(timeout=60)
    if number == signal.SIGKILL:
        wait_until(lambda: not any(map(alive, family)))
    else:
        assert (controller.returncode, err) == (130, "")
        cells = json.loads((project.path / "out.json").read_text())["cells"]
        assert [cell["outcome"] for cell in cells] == ["pass", "error"]
    assert not any(map(alive, family))
    assert list((project.path / "tmp").iterdir()) == []


def test_a_timeout_kills_grandchildren_too(project):
    ran = project.mode("hang").scenario("clean-training", "--timeout", 2)
    pids = [int(pid) for path in project.path.glob("pids-*") for pid in path.read_text().split()]
    assert ran.cell["signature"] == "timeout: did not finish"
    assert pids and not any(map(psutil.pid_exists, pids))


def test_a_gigabyte_of_output_is_not_kept(project):
    def peak(mode):
        controller = project.mode(mode).start("run", "--scenario", "clean-training", "--json", "o")
        _, status, usage = os.wait4(controller.pid, 0)  # the largest process of the whole tree
        controller.communicate()
        assert status == 0
        return usage.ru_maxrss * 1024

    assert peak("flood") < peak("") + 50e6
    assert (project.path / "o").stat().st_size < 100_000


@pytest.mark.parametrize(
    "on_import",
    [
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "print('noise on stdout'); sys.stdin.read()",
    ],
)
def test_a_function_runs_whatever_its_import_does(folder, on_import):
    folder.toy().write(
        "model.py",
        f"""
        import sys, threading, time
        import train
        {on_import}

        def fit(frame):
            return lambda texts: train.learn("", list(frame.itertuples(index=False)), texts)
        """,
    )
    folder.write("reprogate.toml", '[targets.warm]\nfunction = "model:fit"')
    ran = folder.scenario("clean-training")
    assert ran.code == 0


def test_a_crash_on_import_is_that_cells_failure(folder):
    folder.write("model.py", "import ctypes\nctypes.string_at(0)")
    folder.write("reprogate.toml", '[targets.warm]\nfunction = "model:fit"')
    ran = folder.scenario("clean-training")
    assert (ran.code, ran.cell["signature"]) == (1, "signal: killed by SIGSEGV")


def test_another_interpreter_gets_none_of_the_controllers_packages(folder, bare_python):
    folder.write(
        "mine.py",
        """
        import importlib.util
        from reprogate import scenario

        @scenario("look")
        def look(cell):
            cell.judge(cell.trial())
            names = ["pluggy", "pydantic", "torch", "reprogate", "server"]
            return " ".join(name for name in names if importlib.util.find_spec(name))
        """,
    )
    folder.toy(f'[envs.bare]\ninterpreter = "{bare_python}"', top='plugins = ["mine.py"]')
    ran = folder.run()
    assert ran.code == 0, ran.err
    assert ran.cells["look/toy/bare/cpu"]["message"] == "reprogate"
    assert list(ran.document["environments"]["bare"]) == ["python"]


def test_versions_do_not_depend_on_what_was_preloaded(folder):
    folder.write("vendored/six-1.0.dist-info/METADATA", "")
    fit = "def fit(train): raise ValueError(sys.path.count('vendored'))"
    folder.write("model.py", f"import sys\nsys.path.insert(0, 'vendored')\n{fit}")
    folder.write("reprogate.toml", '[targets.warm]\nfunction = "model:fit"')
    ran = folder.scenario("clean-training")
    versions = ran.document["environments"]["current"]
    assert ran.cell["message"] == "ValueError: 1"
    assert "pydantic" in versions and versions.get("six") != "1.0"


@pytest.mark.parametrize("interpreter", ["gone/bin/python", "/bin/true", "reprogate.toml"])
def test_a_bad_interpreter_is_an_error_and_the_others_still_run(folder, interpreter):
    ran = folder.toy(f'[envs.current]\n[envs.bad]\ninterpreter = "{interpreter}"').scenario(
        "clean-training"
    )
    assert (ran.code, list(ran.verdicts.values())) == (3, ["pass", "error"])
    message = ran.cells["clean-training/toy/bad/cpu"]["message"]
    assert "interpreter" in message.replace(folder.path.name, "")

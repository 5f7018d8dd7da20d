"""`bisect` on an index of made-up packages, which uv really installs."""

import signal
import subprocess
import sys

import psutil
import pytest
from uv import find_uv_bin

from waiting import wait_until

pytestmark = pytest.mark.slow

BROKEN = "raise ValueError(f'lib {VERSION} is broken')"
CHECK = ["--", "python", "-c", "import lib"]


def bisect(folder, good, bad, *rest, **options):
    return folder.cli(
        "bisect", "lib", "--good", good, "--bad", bad, "--json", "-", *rest, **options
    )


def ends(ran):
    assert ran.code == 0, ran.err
    return ran.document["last_good"], ran.document["first_bad"]


@pytest.fixture
def nine(index):
    for minor in range(9):
        index.add("lib", f"1.{minor}.0", BROKEN if minor in (3, 4, 5) else "")
    return index


def test_it_finds_a_break_and_a_fix(folder, nine):
    broke, fixed = bisect(folder, "1.0", "1.5", *CHECK), bisect(folder, "1.8", "1.3", *CHECK)
    assert (ends(broke), broke.document["pin"]) == (("1.2.0", "1.3.0"), "lib<=1.2.0")
    assert (ends(fixed), fixed.document["pin"]) == (("1.6.0", "1.5.0"), "lib>=1.6.0")
    assert "## lib broke in 1.3.0" in broke.err and "## lib was fixed in 1.6.0" in fixed.err
    assert "Pin: `lib<=1.2.0`" in broke.err and "Pin: `lib>=1.6.0`" in fixed.err
    assert broke.document["probes"] <= 5
    assert folder.cli("cache", "--json", "-").document["envs"] == []


def test_it_lists_only_usual_releases_and_steps_around_unusable_ones(folder, index):
    index.add("lib", "1.0")
    index.add("lib", "1.1", yanked=True)
    index.add("lib", "1.2rc1")
    index.add("lib", "1.3", tag="cp27-cp27m-win32")
    index.add("lib", "1.4", requires=["nowhere"])
    index.add("lib", "1.5", "raise KeyError('something else')")
    index.add("lib", "1.6", BROKEN)
    ran = bisect(folder, "1.0", "1.6", *CHECK)
    assert (ends(ran), ran.document["between"]) == (("1.0", "1.6"), ["1.4", "1.5"])
    details = {each["version"]: each["detail"] for each in ran.document["tried"]}
    assert "cannot be installed" in details["1.4"] and "nowhere" in details["1.4"]
    assert details["1.5"].startswith("fails in another way: KeyError")
    assert "broke after 1.0, by 1.6" in ran.err
    assert ends(bisect(folder, "1.0", "1.6", "--match", "broken|else", *CHECK)) == ("1.0", "1.5")


def test_it_holds_an_environment_fixed_and_leaves_it_as_it_was(folder, index):
    run_check = "def main():\n    import lib\n    assert lib.tool.VERSION == '1.0'"
    old = index.add("tool", "1.0", run_check, script="check-it")
    index.add("tool", "2.0")
    wheels = [old, index.add("lib", "1.0", "import tool", ["tool"])]
    index.add("lib", "1.2", "import tool, extra", ["tool", "extra"])
    index.add("extra", "1.0", requires=["tool"])
    index.add("lib", "1.3", BROKEN)
    venv = folder.path / "my venv"
    subprocess.run(
        [sys.executable, "-m", "uv", "-q", "venv", "-p", sys.executable, venv], check=True
    )
    install = ["-m", "uv", "-q", "pip", "install", "--no-index", "-p", venv, *wheels]
    subprocess.run([sys.executable, *install], check=True)
    folder.write("reprogate.toml", '[envs.mine]\ninterpreter = "my venv"')
    folder.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def snapshot():
        return {path: path.lstat().st_mtime_ns for path in venv.rglob("*")}

    before = snapshot()
    ran = bisect(folder, "1.0", "1.3", "--env", "mine", "--", "check-it")
    assert ends(ran) == ("1.2", "1.3")
    assert snapshot() == before
    upgrade = f"{find_uv_bin()} -q pip install --index {index.url} tool==2.0"
    upgrade += " && python -c 'import lib'"
    ran = bisect(folder, "1.2", "1.3", "--env", "mine", "--", "sh", "-c", upgrade)
    assert ends(ran) == ("1.2", "1.3") and "lib 1.3 is broken" in ran.document["failure"]
    assert snapshot() == before


def test_a_release_that_conflicts_with_the_pinned_packages_is_no_pin(folder, index):
    index.add("tool", "1.0")
    for version, code, needs in (("1", "", "tool"), ("2", "", "tool>=2"), ("3", BROKEN, "tool")):
        index.add("lib", version, code, [needs])
    folder.write("reprogate.toml", '[envs.mine]\npackages = ["tool"]')
    ran = bisect(folder, "1", "3", "--env", "mine", *CHECK)
    assert ends(ran) == ("1", "3") and "needs tool>=2, and 1.0 is pinned" in ran.err
    index.add("lib", "4", BROKEN, ["tool>=3"])
    index.add("lib", "3.5", "", ["tool"])
    ran = bisect(folder, "3.5", "4", "--env", "mine", *CHECK)
    assert ran.document["conflicts"] == ["lib 4 needs tool>=3, and 1.0 is pinned"]


def test_pinned_packages_move_where_a_release_requires_it(folder, index):
    for n in range(1, 6):
        index.add("tool", f"{n}")
        fits = f"import tool\nassert tool.VERSION == '{n}', 'mismatch'\n"
        index.add("lib", f"{n}", fits + BROKEN * (n in (3, 4)), [f"tool=={n}"])
    folder.write("reprogate.toml", '[envs.mine]\npackages = ["tool==4"]')
    ran = bisect(folder, "1", "4", "--env", "mine", *CHECK)
    assert (ends(ran), ran.document["also_changed"]) == (("2", "3"), ["tool"])


def test_a_scenario_is_bisected_in_its_ready_environment(folder, nine):
    nine.add("tool", "1.0")
    plugin = """
        from reprogate import scenario

        @scenario("imports", target=False, variants=["lib", "never"], environments={"r": ["tool"]})
        def imports(cell):
            import tool
            with cell.under_test():
                __import__(cell.variant)
    """
    folder.write("mine.py", plugin)
    folder.write("reprogate.toml", 'plugins = ["mine.py"]')
    assert ends(bisect(folder, "1.0", "1.4", "--scenario", "imports")) == ("1.2.0", "1.3.0")


def test_under_a_test_runner_the_failing_test_is_the_failure(folder, nine):
    tests = """
        import importlib.metadata, unittest
        VERSION = importlib.metadata.version("lib")
        class Tests(unittest.TestCase):
            def test_a(self): assert VERSION < "1.2"
            def test_b(self): assert VERSION != "1.1.0"
    """
    folder.write("test_it.py", tests)
    folder.write(
        "run.py", f"import sys; sys.path += {sys.path[1:]}; import pytest; sys.exit(pytest.main())"
    )
    for runner in (["-m", "unittest"], ["run.py", "-q", "-p", "no:reprogate"]):
        ran = bisect(
            folder,
            "1.0",
            "1.2",
            "--",
            "python",
            *runner,
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        )
        assert ends(ran) == ("1.0.0", "1.2.0") and "test_a" in ran.document["failure"]


def test_a_message_that_holds_one_releases_number_is_the_same_on_the_others(folder, nine):
    check = "import importlib.metadata as m; assert m.version('lib') < '1.2', 'gone in 1.4.0'"
    assert ends(bisect(folder, "1.0", "1.4", "--", "python", "-c", check)) == ("1.1.0", "1.2.0")


def test_it_resumes_after_an_interruption(folder, nine):
    script = """
        import importlib.metadata, pathlib, time
        with open("runs", "a") as runs:
            print(importlib.metadata.version("lib"), file=runs)
        while pathlib.Path("hold").exists() and len(open("runs").readlines()) == 3:
            time.sleep(0.05)
        import lib
    """
    folder.write("check.py", script)
    hold, runs = folder.write("hold", ""), folder.write("runs", "")
    flags = ["--good", "1.0", "--bad", "1.5", "--json", "-", "--writable", "runs"]
    flags += ["--", "python", "check.py"]
    running = folder.start("bisect", "lib", *flags)
    wait_until(lambda: len(runs.read_text().split()) == 3)
    children = psutil.Process(running.pid).children(recursive=True)
    (command,) = [child for child in children if "check.py" in child.cmdline()]
    running.send_signal(signal.SIGINT)
    running.communicate()
    wait_until(lambda: not command.is_running() or command.status() == "zombie", 10)
    hold.unlink()
    assert (running.returncode, ends(folder.cli("bisect", "lib", *flags))) == (
        130,
        ("1.2.0", "1.3.0"),
    )
    assert runs.read_text().split().count("1.0.0") == 1
    folder.cli("bisect", "lib", *flags)
    assert runs.read_text().split().count("1.0.0") == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["1.0", "1.1", *CHECK], "behave alike"),
        (["1.3", "1.4", *CHECK], "both fail"),
        (["1.3", "1.0", *CHECK], "Swap them"),
        (["1.0", "1.3", "--match", "other", *CHECK], "--match does not fit"),
        (["1.0", "1.3.5", *CHECK], "no release 1.3.5 of lib"),
        (["1.0", "newest", *CHECK], "not a version"),
        (["1.0", "1.0.0", *CHECK], "the same release"),
        (["1.0", "1.3"], "either --scenario"),
        (["1.0", "1.3", "--", "no-such-program"], "cannot run 'no-such-program'"),
        (["1.0", "1.3", "--scenario", "long-txt"], "Did you mean 'long-text'"),
        (["1.0", "1.3", "--env", "nowhere", *CHECK], "unknown environment"),
    ],
)
def test_each_dead_end_gets_a_clear_message(folder, nine, arguments, said):
    assert said in bisect(folder, *arguments).refusal()


def test_an_unknown_package_and_no_network(folder, index):
    assert "no package lib" in bisect(folder, "1", "2", *CHECK).refusal()
    closed = {"PIP_INDEX_URL": "http://me:hunter2@127.0.0.1:9/simple"}
    said = bisect(folder, "1", "2", *CHECK, env=closed).refusal()
    assert "cannot reach the package index" in said and "hunter2" not in said


def test_a_command_that_fails_by_chance_gets_no_package_named(folder, nine):
    script = """
        print(file=open("runs", "a"))
        assert len(open("runs").readlines()) not in (2, 4, 7), "accuracy too low"
    """
    folder.write("check.py", script)
    ran = bisect(folder, "1.0", "1.8", "--writable", "runs", "--", "python", "check.py")
    assert (ran.code, ran.out) == (3, "") and "the result is not steady" in ran.err

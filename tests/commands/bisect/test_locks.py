"""`bisect` between two lock files, on made-up packages that uv really installs."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

BROKEN = "raise ValueError('lib is broken')"
OTHERS = [f"other{n}" for n in range(29)]


def write(folder, name, pins):
    return folder.write(name, "".join(f"{package}=={pin}\n" for package, pin in pins.items()))


def bisect(folder, good="old.txt", bad="new.txt", check="import lib"):
    return folder.cli(
        "bisect", "--good", good, "--bad", bad, "--json", "-", "--", "python", "-c", check
    )


def answer(ran):
    assert ran.code == 0, ran.err
    return tuple(ran.document[name] for name in ("packages", "last_good", "first_bad"))


@pytest.fixture
def two(folder, index):
    """Two locks in which `lib` and `tool` both go from 1.0 to 1.4. `lib` breaks in 1.3."""
    for minor in range(5):
        index.add("lib", f"1.{minor}", BROKEN * (minor >= 3))
        index.add("tool", f"1.{minor}")
    for name, version in (("old.txt", "1.0"), ("new.txt", "1.4")):
        write(folder, name, {"lib": version, "tool": version})


def test_one_of_thirty_packages_and_one_of_its_forty_releases(folder, index):
    for name in OTHERS:
        index.add(name, "1")
        index.add(name, "2")
    for minor in range(41):
        index.add("other1x", f"1.{minor}", BROKEN * (minor >= 27))
    write(folder, "old.txt", {**dict.fromkeys(OTHERS, 1), "other1x": "1.0"})
    write(folder, "new.txt", {**dict.fromkeys(OTHERS, 2), "other1x": "1.40"})
    folder.write("reprogate.toml", 'writable = ["runs"]')
    ran = bisect(folder, check="open('runs', 'a').write('x'); import other1x")
    assert answer(ran) == (["other1x"], "1.26", "1.27")
    probes, reruns = ran.document["probes"], ran.document["reruns"]
    assert probes <= 14 and reruns == 6 == len((folder.path / "runs").read_text()) - probes
    assert folder.cli("cache", "--json", "-").document["envs"] == []


def test_a_break_that_needs_two_packages(folder, two):
    check = "from importlib.metadata import version as v\n"
    check += "assert v('lib') < '1.4' or v('tool') < '1.2'"
    ran = bisect(folder, check=check)
    assert answer(ran) == (["tool", "lib"], "1.1", "1.2")
    assert "Only together with the change of: lib" in ran.err


@pytest.mark.parametrize("culprit", ["app", "lib"])
def test_packages_that_require_each_others_releases_move_together(folder, index, culprit):
    for n in range(1, 6):
        broken = {name: BROKEN * (name == culprit and n >= 4) for name in ("app", "lib")}
        index.add("lib", f"{n}", broken["lib"])
        fits = f"import lib\nassert lib.VERSION == '{n}', 'mismatch'\n"
        index.add("app", f"{n}", fits + broken["app"], [f"lib=={n}"])
    write(folder, "old.txt", {"app": 1, "lib": 1})
    write(folder, "new.txt", {"app": 5, "lib": 5})
    assert answer(bisect(folder, check="import app")) == ([culprit], "3", "4")


def test_a_need_that_the_newest_release_does_not_declare_makes_no_partner(folder, index, two):
    for version in range(1, 6):
        fits = "import tool\nassert tool.VERSION == '1.4'\n" * (version == 5)
        index.add("wide", f"{version}", fits + BROKEN * (version >= 3))
    write(folder, "old.txt", {"tool": "1.0", "wide": 1})
    write(folder, "new.txt", {"tool": "1.4", "wide": 5})
    assert answer(bisect(folder, check="import wide")) == (["wide"], "2", "3")


def test_a_package_that_was_removed_or_added(folder, two):
    write(folder, "both.txt", {"lib": "1.0", "tool": "1.0"})
    write(folder, "one.txt", {"lib": "1.1"})
    ran = bisect(folder, "both.txt", "one.txt", "import tool")
    assert (answer(ran), ran.document["pin"]) == ((["tool"], "1.0", None), "tool==1.0")
    absent = "import importlib.util as u; assert not u.find_spec('tool')"
    assert answer(bisect(folder, "one.txt", "both.txt", absent)) == (["tool"], None, "1.0")


POETRY = """
[[package]]
name = "Lib"
version = "{0}"
[package.dependencies]
pywin32 = {{version = "*", markers = "sys_platform == 'win32'"}}

[[package]]
name = "pywin32"
version = "306"
"""


@pytest.mark.parametrize("kind", ["uv.lock", "pylock.toml", "poetry.lock", "a freeze in UTF-16"])
def test_each_kind_of_lock_file(folder, index, two, kind):
    index.add("pywin32", "306", tag="py3-none-win_amd64")
    folder.write("src/mine.py", "")
    for name, version in (("old", "1.0"), ("new", "1.4")):
        project = f"""[project]\nname = "mine"\nversion = "0"\nrequires-python = ">=3.9"
            dependencies = ["lib=={version}", "pywin32; sys_platform == 'win32'"]"""
        folder.write("pyproject.toml", project)
        if kind in ("uv.lock", "pylock.toml"):
            uv = [sys.executable, "-m", "uv", "-q", "--no-config", "--no-cache", "export"]
            flags = ["--default-index", index.url, "-p", sys.executable, "-o", "pylock.toml"]
            subprocess.run([*uv, *flags], cwd=folder.path, check=True)
            (folder.path / kind).rename(folder.path / name)
        elif kind == "poetry.lock":
            folder.write(name, POETRY.format(version))
        else:
            folder.write(name, f"# frozen\r\n\r\nLIB == {version}\r\n".encode("utf-16"))
    check = "import mine, lib" if kind == "uv.lock" else "import lib"
    assert answer(bisect(folder, "old", "new", check)) == (["lib"], "1.2", "1.3")


@pytest.mark.parametrize(
    ("good", "bad", "said"),
    [
        ("old.txt", "absent.txt", "cannot read absent.txt"),
        ("old.txt", "old.txt", "give the same packages"),
        ("old.txt", "cut.lock", "cut.lock is damaged"),
        ("old.txt", "empty.txt", "names no package"),
        ("old.txt", "unknown.txt", "cannot resolve unknown.txt"),
        ("new.txt", "old.txt", "Swap them"),
        ("2025-01-01", "2025-02-01", "needs --requirements"),
    ],
)
def test_each_dead_end_gets_a_clear_message(folder, two, good, bad, said):
    folder.write("cut.lock", '[[package]]\nname = "li')
    folder.write("empty.txt", "")
    folder.write("unknown.txt", "nowhere==1")
    ran = bisect(folder, good, bad)
    assert ran.code == 2 and said in ran.err.splitlines()[-1]


LOCAL_WHEEL = {
    "uv": '[[package]]\nname = "own"\nversion = "1.0"\nsource = { path = "WHEEL" }',
    "a folder of wheels": '[[package]]\nname = "own"\nversion = "1.0"\n'
    'source = { registry = "." }\nwheels = [{ path = "WHEEL" }]',
    "pylock": '[[packages]]\nname = "own"\nversion = "1.0"\narchive = { path = "WHEEL" }',
    "poetry": '[[package]]\nname = "own"\nversion = "1.0"\n'
    'source = { type = "file", url = "WHEEL" }',
    "requirements": "./WHEEL",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", LOCAL_WHEEL)
def test_a_local_wheel_is_never_taken_from_an_index(folder, index, kind):
    wheel = index.add("own", "1.0", "MINE = True")
    folder.write(wheel.name, wheel.read_bytes())
    index.add("own", "1.0", "raise SystemExit('a stranger')")
    own = LOCAL_WHEEL[kind].replace("WHEEL", wheel.name)
    for version, code in (("1.0", ""), ("2.0", "raise ValueError('broken')")):
        index.add("lib", version, code)
        table = f'{own.split()[0]}\nname = "lib"\nversion = "{version}"'
        folder.write(f"{version}.lock", f"{own}\n{table if '[[' in own else f'lib=={version}'}\n")
    words = ["bisect", "--good", "1.0.lock", "--bad", "2.0.lock", "--json", "-"]
    words += ["--", "python", "-c", "from own import MINE; import lib"]
    ran = folder.cli(*words)
    assert ran.document, ran.err
    assert ran.document["pin"] == "lib<=1.0"
    (folder.path / wheel.name).unlink()
    assert wheel.name in folder.cli(*words).refusal()

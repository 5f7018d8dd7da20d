"""What `triage` reads from a traceback's frames, and from a pasted list of packages."""

import io

import pytest
from packaging.version import Version

from reprogate.causes.engine import explain_log
from reprogate.causes.structure import all_renames
from reprogate.project.plugins import load_catalogue

CATALOGUE = load_catalogue()
SITE = "/env/lib/python3.11/site-packages"
GONE = "AttributeError: module 'pyarrow' has no attribute 'made_up'"


def read(log):
    return explain_log(io.BytesIO(log.encode()), "log", CATALOGUE)


def traceback(error, *files):
    frames = "".join(f'  File "{file}", line 7, in f\n    go()\n' for file in files)
    return f"Traceback (most recent call last):\n{frames}{error}\n"


def first(log):
    found = read(log).findings
    facts = found[0].facts if found else {}
    return found and (found[0].fault, facts.get("package"), facts.get("caller"))


@pytest.mark.parametrize(
    "error",
    [
        GONE,
        f"ImportError: cannot import name 'made_up' from 'pyarrow' ({SITE}/pyarrow/__init__.py)",
        "ModuleNotFoundError: No module named 'pyarrow.made_up'",
    ],
)
def test_who_asked_decides_between_skew_and_a_changed_api(error):
    by_library = traceback(error, "train.py", f"{SITE}/datasets/table.py")
    assert first(by_library) == ("library-version-skew", "pyarrow", "datasets")
    assert first(traceback(error, "train.py")) == ("api-changed", "pyarrow", None)


@pytest.mark.parametrize(
    "log",
    [
        traceback(GONE, "train.py", r"C:\env\Lib\site-packages\datasets\table.py"),
        f"Cell In[3], line 1\n----> 1 go()\nFile {SITE}/datasets/table.py:9, in f(x)\n{GONE}",
        f"test_it.py:3: in test\n    go()\n{SITE}/datasets/table.py:9: in f\n    go()\nE   {GONE}",
        traceback(GONE, "train.py", f"{SITE}/datasets/table.py").replace("\n", "\n[rank0]: "),
        traceback(GONE, "train.py", f"{SITE}/datasets/table.py").replace(" ", "\xa0"),
    ],
    ids=["windows", "notebook", "pytest", "ranks", "copied from a page"],
)
def test_each_way_of_printing_a_traceback(log):
    assert first(log) == ("library-version-skew", "pyarrow", "datasets")


@pytest.mark.parametrize(
    "log",
    [
        traceback(GONE, "train.py", f"{SITE}/pyarrow/lib.py"),
        traceback("AttributeError: 'NoneType' object has no attribute 'x'", f"{SITE}/flair/a.py"),
        traceback("AttributeError: 'Net' object has no attribute 'fc2'", "train.py"),
        traceback("TypeError: step() takes 2 positional arguments but 3 were given", "train.py"),
        traceback(GONE, f"{SITE}/datasets/table.py", "/project/pyarrow.py"),
    ],
    ids=["within a library", "a value", "own class", "own function", "a shadowing file"],
)
def test_what_says_nothing_of_versions_stays_unknown(log):
    assert not first(log)


def test_a_known_rename_gives_the_new_name_and_the_release():
    error = "TypeError: Trainer.__init__() got an unexpected keyword argument 'tokenizer'"
    (found,) = read(error).findings
    assert (found.fault, found.facts["requirement"]) == ("api-changed", "transformers<5.0")
    assert "processing_class=" in found.fix


def test_each_rename_has_one_release_and_a_source():
    for rename in all_renames():
        assert bool(rename.removed) != bool(rename.added), rename
        assert Version(rename.removed or rename.added) and rename.source.startswith("https://")


def test_an_earlier_warning_is_used():
    warning = "a.py:3: FutureWarning: made_up is deprecated, use table instead\n"
    plain, warned = (read(start + traceback(GONE, "a.py")).findings[0] for start in ("", warning))
    assert (plain.confidence, warned.confidence) == ("possible", "likely")
    assert "use table instead" in warned.cause


def test_letter_case_does_not_matter():
    assert first("indexerror: target 5 is OUT OF BOUNDS")[0] == "label-out-of-range"


def test_unknown_still_says_where_it_failed_and_what_to_run(folder):
    log = traceback("KeyError: 17", "train.py", f"{SITE}/flair/a.py", f"{SITE}/sklearn/b.py")
    ran = folder.cli("triage", "-", stdin=log)
    assert ran.code == 1 and "train.py:7: go()" in ran.out
    assert "in scikit-learn, called from flair" in ran.out and "reprogate diagnose --" in ran.out


PASTED = {
    "pip list": "Package   Version\n-------   -------\ndatasets  2.14.4\nPyArrow   21.0.0\n",
    "freeze": "datasets==2.14.4\npyarrow==21.0.0\n-e git+https://example.org/x#egg=x\n",
    "collect_env": "Versions:\n[pip3] datasets==2.14.4\n[conda] pyarrow  21.0.0  pypi_0  pypi\n",
    "an issue form": "- `datasets` version: 2.14.4\n- PyArrow version: 21.0.0\n",
}


@pytest.mark.parametrize("kind", PASTED)
def test_a_pasted_list_is_the_reporters_environment(kind):
    report = read(traceback(GONE, f"{SITE}/datasets/table.py") + "\n" + PASTED[kind])
    assert report.environment.packages == {"datasets": "2.14.4", "pyarrow": "21.0.0"}
    assert report.findings[0].facts["version"] == "21.0.0"


def test_it_is_rebuilt_even_where_its_pins_conflict(folder, index):
    index.add("tool", "2.0")
    index.add("lib", "1.0", requires=["tool<2"])
    log = "boom\nlib==1.0\ntool==2.0\n--index-url https://example.org/simple\n"
    ran = folder.cli("triage", "-", "--freeze", "theirs.txt", stdin=log)
    assert (folder.path / "theirs.txt").read_text() == "lib==1.0\ntool==2.0\n"
    table = ran.out.partition("config:")[2].partition("next:")[0]
    folder.toy("\n".join(line.strip() for line in table.splitlines()))
    ran = folder.scenario("clean-training", "--env", "reporter")
    assert ran.code == 0 and ran.cell["env"] == "reporter"
    assert "needs a pip list" in folder.cli("triage", "-", "--freeze", "f", stdin="boom").refusal()

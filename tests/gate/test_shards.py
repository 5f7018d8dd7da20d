import json
import subprocess

import pytest

pytestmark = pytest.mark.slow

COMMAND = "python train.py {train} {eval} {predictions} {device}"
TOP = 'scenarios = ["clean-training", "missing-label-key", "long-text", "extension-api"]'


def steady(document):
    cells = [{**cell, "seconds": 0, "log": ""} for cell in document["cells"]]
    return {**document, "cells": cells}


def run_shards(folder, count, *flags):
    files = [f"{index}.json" for index in range(1, count + 1)]
    for index, file in enumerate(files, 1):
        folder.cli("run", "--shard", f"{index}/{count}", "--json", file, *flags)
    return files


def merge(folder, *arguments):
    return folder.cli("report", *arguments, "--json", "-")


@pytest.mark.parametrize("count", [1, 3, 12])
def test_merged_shards_equal_an_unsharded_run(folder, count):
    folder.toy(top=f'{TOP}\ndevices = ["cpu", "cuda:0"]', command=COMMAND)
    folder.environ["CUDA_VISIBLE_DEVICES"] = ""
    cells = {"gone/toy/current/cpu": {"outcome": "pass"}}
    folder.write("reprogate.baseline.json", json.dumps({"schema": 1, "cells": cells}))
    whole = folder.run()
    assert list(whole.verdicts.values()).count("lost") == 7
    files = run_shards(folder, count)[::-1]
    for flags in ([], ["--baseline", "reprogate.baseline.json"]):
        merged = merge(folder, *files, *flags)
        assert (merged.code, steady(merged.document)) == (1, steady(whole.document))


def test_what_is_required_is_judged_over_all_shards(folder, bare_python):
    envs = f'requires = ["pydantic"]\n[envs.current]\n[envs.bare]\ninterpreter = "{bare_python}"'
    folder.toy(envs, 'scenarios = ["clean-training", "long-text"]')
    files = run_shards(folder, 2)
    assert [json.loads((folder.path / f).read_bytes())["exit_code"] for f in files] == [0, 0]
    merged = merge(folder, *files)
    assert (merged.code, list(merged.verdicts.values())) == (1, ["pass", "pass", "lost", "lost"])


def test_gaps_duplicates_and_strangers_are_rejected(folder):
    folder.toy(top='scenarios = ["eval-output-shape"]')
    one, two, three = run_shards(folder, 3)
    gap = merge(folder, one, three)
    assert gap.code == 3 and "shard 2/3 is absent" in gap.err
    folder.write("part.json", gap.out)
    assert merge(folder, "part.json").code == 3
    assert merge(folder, "part.json", two).code == 0
    assert "shard 2/3 is in both" in merge(folder, one, two, two, three).refusal()
    for flags in (["--shard", "2/4"], ["--shard", "2/3", "--timeout", "99"], []):
        folder.cli("run", "--json", "other.json", *flags)
        assert "another plan" in merge(folder, one, "other.json", three).refusal()
    folder.write("b.json", '{"schema": 1, "cells": {}}')
    folder.cli("run", "--json", "other.json", "--shard", "2/3", "--baseline", "b.json")
    assert "different baselines" in merge(folder, one, "other.json", three).refusal()
    assert merge(folder, one, "other.json", three, "--baseline", "b.json").code == 0
    cut = json.loads((folder.path / two).read_bytes()) | {"cells": []}
    folder.write(two, json.dumps(cut))
    assert "does not hold the cells" in merge(folder, one, two, three).refusal()


def test_only_whole_shards_record_a_baseline(folder):
    folder.toy(top='scenarios = ["clean-training", "long-text"]')
    assert "reprogate report" in folder.run("--shard", "1/2", "--update-baseline").refusal()
    files, flags = run_shards(folder, 2), ["--baseline", "b.json", "--update-baseline"]
    assert merge(folder, files[0], *flags).code == 1 and not (folder.path / "b.json").exists()
    assert merge(folder, *files, *flags).code == 0
    assert len(json.loads((folder.path / "b.json").read_bytes())["cells"]) == 2


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/0", "", "1/99999"])
def test_a_bad_shard_is_refused(folder, shard):
    assert "I/N" in folder.run("--shard", shard).refusal()


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, *arguments], cwd=folder.path, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("in_git", "file", "committed", "said"),
    [
        (True, "train.py", True, "ran commit "),
        (True, "train.py", False, "with uncommitted changes"),
        (True, "mode", False, "with uncommitted changes"),
        (True, "new/module.py", False, "with uncommitted changes"),
        (False, "train.py", False, "source files with the digest"),
    ],
)
def test_shards_of_different_code_are_refused(folder, in_git, file, committed, said):
    folder.toy(top='scenarios = ["clean-training", "long-text"]').mode("")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "one"]) if in_git else ():
        git(folder, *arguments)
    files = run_shards(folder, 2)
    assert merge(folder, *files).code == 0  # the first shard's report is no change of code
    changed = folder.path / file
    folder.write(file, (changed.read_bytes() if changed.exists() else b"") + b"\n# later")
    if committed:
        git(folder, "commit", "-am", "two")
    folder.cli("run", "--shard", "2/2", "--json", files[1])
    assert said in merge(folder, *files).refusal()

"""The parsers written here. On any bytes, each must give a result or a UsageError.

`python tests/fuzz/parsers.py NAME -max_total_time=120` fuzzes one with atheris.
"""

import contextlib
import dataclasses
import functools
import io
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUFFIXES = [".csv", ".tsv", ".txt", ".jsonl", ".json", ""]
SEEDS = {
    "log": [b"IndexError: Target 5 is out of bounds.\n", "\x1b[31mlibcudnn.so.9".encode("utf-16")],
    "data": [
        b'\0text,label\n"a, ""b""",x\nc,y\n',
        b"\1a b\tx\r\nc d\ty\r\n",
        b"\2__label__x a b\n__label__y c\n",
        b'\3{"text": "a", "label": 1}\n{"text": null, "label": "y"}\n',
        b'\4[{"text": "a", "label": "x"}]',
    ],
    "config": [file.read_bytes() for file in sorted(ROOT.glob("examples/*/reprogate.toml"))],
}


@functools.cache
def catalogue():
    from reprogate.project.plugins import load_catalogue

    return load_catalogue()


def log(content, folder):
    from reprogate.causes.engine import explain_log
    from reprogate.runtime.final_error import final_error

    final_error(content.decode(errors="replace"), "")
    return [
        dataclasses.asdict(each)
        for each in explain_log(io.BytesIO(content), "log", catalogue()).findings
    ]


def data(content, folder):
    from reprogate.data.dataset import read_dataset
    from reprogate.data.options import ReadOptions

    file = folder / f"rows{SUFFIXES[content[0] % len(SUFFIXES)] if content else ''}"
    file.write_bytes(content[1:])
    dataset = read_dataset(file, ReadOptions())
    assert len(dataset.texts.to_pylist()) == len(dataset.labels.to_pylist())
    return dataset.describe()


def config(content, folder):
    from reprogate.gate.request import select
    from reprogate.gate.tasks import describe_env
    from reprogate.project.config.project import load_project
    from reprogate.project.stored.selection import Axes

    (folder / "reprogate.toml").write_bytes(content)
    project = load_project(folder / "reprogate.toml")
    select(project, catalogue(), Axes())
    return [describe_env(project, catalogue(), name) for name in project.envs]


def parse(name, content, folder):
    """Say whether the parser took it."""
    from reprogate import UsageError

    with contextlib.suppress(UsageError):
        return globals()[name](content, folder) is not None
    return False


if __name__ == "__main__":
    import atheris

    name = sys.argv.pop(1)
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as corpus:
        with atheris.instrument_imports(include=["reprogate"]):
            for number, seed in enumerate(SEEDS[name]):
                assert parse(name, seed, Path(work))
                Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], lambda content: parse(name, content, Path(work)))
        atheris.Fuzz()

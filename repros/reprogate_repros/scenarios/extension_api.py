"""``'JsonVal' has not been declared``, ``'MXReturnValue' does not name a type``.

From https://github.com/dmlc/gluon-nlp/issues/1384, where a C++ graph pass stopped compiling when CI
moved to MXNet 1.8. The pass here is written for 1.7. It should compile, load and change a graph.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from reprogate import Cell, Fail, Skip, Stopped, scenario

_SOURCE = Path(__file__).with_name("extension_api.cc")
_OLD_STACK = ("python==3.11", "numpy==1.23.5")  # MXNet imports with nothing newer


@scenario(
    "extension-api",
    faults=["extension-api-break"],
    target=False,
    requires=["mxnet"],
    install="`reprogate repro` builds an environment.",
    environments={
        "ready-mxnet-1.9": [*_OLD_STACK, "mxnet==1.9.1"],
        "ready-mxnet-1.7": [*_OLD_STACK, "mxnet==1.7.0.post2"],
    },
)
def extension_api(cell: Cell) -> str:
    """A C++ graph pass for MXNet 1.7 compiles against the installed lib_api.h, and loads."""
    library = cell.scratch / "libpass.so"
    _compile(library)
    with cell.under_test():
        mxnet = importlib.import_module("mxnet")
        mxnet.library.load(str(library))
        graph = mxnet.sym.Dropout(mxnet.sym.var("text")).optimize_for("skip_dropout")
        operations = [node["op"] for node in json.loads(graph.tojson())["nodes"]]
    if "Dropout" in operations:
        raise Fail(
            "the graph pass loaded, and left the graph unchanged", fault="extension-api-break"
        )
    return f"the pass compiled, loaded and ran on MXNet {mxnet.__version__}"


def _compile(library: Path) -> None:
    named = shlex.split(os.environ.get("CXX", ""))
    candidates = [named] if named else [["c++"], ["g++"], ["clang++"]]
    compiler = next((words for words in candidates if shutil.which(words[0])), None)
    if compiler is None:
        raise Skip(f"no C++ compiler: {candidates[0][0]} is not on PATH. Install g++, or set CXX.")
    spec = importlib.util.find_spec("mxnet")
    headers = Path(str(spec and spec.origin)).with_name("include")
    if not (headers / "mxnet" / "lib_api.h").exists():
        raise Skip("this MXNet ships no lib_api.h")
    flags = ["-std=c++11", "-shared", "-fPIC", "-w", "-I", str(headers), "-o", str(library)]
    built = subprocess.run(
        [*compiler, *flags, str(_SOURCE)],
        env={**os.environ, "LC_ALL": "C"},
        capture_output=True,
        errors="replace",
    )
    print(built.stderr)
    errors = list(dict.fromkeys(re.findall(r"\d: (?:fatal )?error: ([^;\n]*)", built.stderr)))
    if built.returncode and not errors:
        raise Skip(f"the C++ compiler {compiler[0]} does not work. Install g++, or set CXX.")
    if built.returncode:
        raise Stopped("; ".join(errors[:2]), kind="exit")

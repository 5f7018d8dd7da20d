"""`file_operations.py STEPS`: do each step in the working folder, and print what came of it."""

import errno
import json
import os
import shutil
import stat
import sys
from pathlib import Path


def append(path, _):
    with open(path, "a") as file:
        file.write("+")


def from_inside(folder, name):
    back = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        Path(os.path.basename(name)).write_text("from inside")
        return os.path.basename(os.getcwd()), sorted(os.listdir())
    finally:
        os.fchdir(back)


def tree(folder="."):
    found = {}
    for entry in os.scandir(folder):
        if entry.is_symlink():
            found[entry.name] = ["link", os.readlink(entry.path)]
        elif entry.is_dir():
            found[entry.name] = tree(entry.path)
        else:
            found[entry.name] = [Path(entry.path).read_text(), stat.S_IMODE(entry.stat().st_mode)]
    return found


OPERATIONS = {
    "write": lambda path, other: Path(path).write_text(other),
    "create": lambda path, _: open(path, "x").close(),
    "append": append,
    "read": lambda path, _: Path(path).read_text(),
    "truncate": lambda path, _: os.truncate(path, 1),
    "chmod": lambda path, _: os.path.isfile(path) and os.chmod(path, 0o600),
    "mkdir": lambda path, _: os.makedirs(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "unlink": lambda path, _: os.unlink(path),
    "rmtree": lambda path, _: shutil.rmtree(path),
    "rename": os.rename,
    "symlink": lambda path, other: os.symlink(os.path.basename(other), path),
    "copy": lambda path, other: shutil.copyfile(path, other),
    "list": lambda path, _: sorted(os.listdir(path)),
    "inside": from_inside,
}

if __name__ == "__main__":
    results = []
    for name, *paths in json.loads(sys.argv[1]):
        try:
            results.append(OPERATIONS[name](*paths))
        except OSError as error:
            # Where a rename is wrong in two ways, file systems differ in which they report.
            results.append("refused" if name == "rename" else errno.errorcode.get(error.errno))
    print(json.dumps([results, tree()]))

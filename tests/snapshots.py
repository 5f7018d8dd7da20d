import os
from pathlib import Path


def snapshot(*roots):
    """Every name, byte, mode and time under some folders."""
    found = {}
    for root in roots:
        for folder, folders, files in os.walk(root):
            for path in (Path(folder, name) for name in (*folders, *files)):
                status = path.lstat()
                if path.is_symlink():
                    found[path] = os.readlink(path)
                elif path.is_dir():
                    found[path] = status.st_mode
                else:
                    found[path] = path.read_bytes(), status.st_mode, status.st_mtime_ns
    return found

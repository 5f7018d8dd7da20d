"""``reprogate init``."""

from pathlib import Path

from reprogate.errors import UsageError


def command() -> None:
    """Write a commented reprogate.toml in this folder."""
    from reprogate.config.file import FILE_NAME
    from reprogate.config.project import load_project
    from reprogate.storage.atomic import write_atomically

    path = Path(FILE_NAME)
    existing = path if path.exists() or path.is_symlink() else load_project().file
    if existing is not None and existing.parent == Path():
        raise UsageError(f"{existing} already configures reprogate here. Edit it, or remove it.")
    write_atomically(path, Path(__file__).with_name("starter.toml").read_bytes(), "the config")
    print(f"Wrote {path}. Name your training code under [targets], then run: reprogate run")

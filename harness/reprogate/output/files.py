"""The files that a command was asked to write. It replaces only what reprogate itself wrote."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from reprogate.errors import UsageError
from reprogate.output import receipts
from reprogate.project.files import check_writable, write_atomically
from reprogate.text import encodable

if TYPE_CHECKING:
    from reprogate.output.privacy.door import Door

STDOUT = Path("-")
Report = TypeVar("Report")
# How reports begin, which shows them to be ours on another machine too.
_OUR_REPORT = re.compile(
    rb'\{\s*"schema": \d+,\s|## reprogate\b|<\?xml[^>]*>\s*<testsuites name="reprogate"'
    rb"|<!doctype html>(?s:.{0,600})<title>reprogate",
    re.IGNORECASE,
)


class Outputs:
    """Paths by their flags. One that cannot be written, or not safely, is refused before any work.

    Leaving the block notes the files that were written, so that a later command may replace them.
    """

    def __init__(
        self, paths: Mapping[str, Path | None], inputs: Iterable[Path | None], overwrite: bool
    ) -> None:
        self._paths = {flag: path for flag, path in paths.items() if path}
        self._overwrite = overwrite
        taken = {path.resolve() for path in inputs if path}
        for flag, path in self._paths.items():
            if path.resolve() in taken:
                raise UsageError(
                    f"{flag} would overwrite {path}, which is in use. Name another file."
                )
            taken.add(path.resolve())
            if path != STDOUT:
                check_writable(path, flag)
                self._check_ours(flag, path)
        self._before = {path: receipts.stamp(path) for path in self._paths.values()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path, before in self._before.items():
            if path != STDOUT and receipts.stamp(path) != before:
                receipts.note(path)

    @property
    def take_stdout(self) -> bool:
        return STDOUT in self._paths.values()

    def report(
        self,
        report: Report,
        renderers: Mapping[str, Callable[[Report], str]],
        door: "Door | None" = None,
    ) -> None:
        """Pass a report through the door, and write it for each of these flags that was given."""
        if wanted := [flag for flag in renderers if flag in self._paths]:
            from reprogate.output.privacy.door import Door

            shared = (door or Door()).share(report)
            for flag in wanted:
                self.write(flag, renderers[flag](shared))

    def write(self, flag: str, text: str) -> None:
        """Write a text that is reprogate's own, or has passed the door."""
        path, content = self._paths[flag], encodable(text).encode()
        if path != STDOUT:
            try:
                self._check_ours(flag, path)  # the user's program may have made it meanwhile
            except UsageError:
                del self._before[path]
                raise
            write_atomically(path, content, flag)
            return
        try:
            with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
                stream.write(content)
        except BrokenPipeError:
            pass
        except OSError as error:
            raise UsageError(f"cannot write {flag} to standard output: {error.strerror}.") from None

    def _check_ours(self, flag: str, path: Path) -> None:
        is_empty = not (path.is_file() and path.stat().st_size)
        if self._overwrite or is_empty or receipts.is_ours(path):
            return
        if str(path) == os.environ.get("GITHUB_STEP_SUMMARY"):
            return
        with contextlib.suppress(OSError), path.open("rb") as file:
            if _OUR_REPORT.match(file.read(1000)):
                return
        raise UsageError(
            f"{flag} would overwrite {path}, which reprogate did not write. Name another file, or "
            "add --overwrite."
        )


def files_named_by(command: Iterable[str]) -> list[Path]:
    """List the files that a user's command names, alone or as a flag's value."""
    parts = (part for word in command for part in (word, word.partition("=")[2]))
    return [Path(part) for part in parts if os.path.isfile(part)]

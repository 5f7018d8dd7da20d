"""Writing out what ``triage`` and ``diagnose`` found."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from reprogate.causes.report import TriageReport
from reprogate.commands.triage.markdown_report import COMMANDS, Section, render
from reprogate.output.console import open_console, say, show_command, show_fact
from reprogate.output.files import Outputs

if TYPE_CHECKING:
    from reprogate.output.privacy.door import Door

Report = TypeVar("Report", bound=TriageReport)


def publish(
    report: Report, sections: Callable[[Report], Iterable[Section]], door: "Door", outputs: Outputs
) -> None:
    console = open_console(stderr=outputs.take_stdout)
    for index, part in enumerate(sections(report)):
        say(console, "\n" * (index > 0) + part.title, "bold")
        for label, fact in part.facts:
            (show_command if label in COMMANDS else show_fact)(console, label, fact)
    door.admit(*report.names_of_software())
    renderers = {"--json": type(report).to_json, "--markdown": lambda each: render(sections(each))}
    outputs.report(report, renderers, door)

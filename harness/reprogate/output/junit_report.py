"""Results as JUnit XML, in which nothing looks like a pass that was not one."""

import io

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from reprogate.errors import INCOMPLETE
from reprogate.output.results_report import explain, folded
from reprogate.project.stored.results import CellResult, Results
from reprogate.text import one_line, printable

_MOST_BYTES = 20_000_000  # GitLab reads no report of 30 MB


def render(results: Results) -> str:
    """Render the XML. Red verdicts, ``lost`` too, are failures; ``known`` skips, like an xfail."""
    share = _MOST_BYTES // (len(results.cells) + 1)
    while len(content := _document(results, share)) > _MOST_BYTES and share:
        share //= 3  # escapes and other scripts take several bytes a character
    return content.decode() + "\n"


def _document(results: Results, share: int) -> bytes:
    shown = folded(results)
    cases = [_case(results, cell, share) for cell in shown.cells]
    if shown is not results:
        cases.append(TestCase("checks of other packages", "reprogate"))
        cases[-1].result = [Skipped(one_line(shown.notes[-1], 1000), "skip")]
    if results.exit_code == INCOMPLETE and not any(c.verdict == "error" for c in results.cells):
        gate = TestCase("the run is complete", "reprogate")
        gate.result = [
            Error(one_line("; ".join([results.summary, *results.problems])), "incomplete")
        ]
        cases.append(gate)
    suite = TestSuite("reprogate")
    suite.add_testcases(cases)
    for note in results.notes:
        suite.add_property("note", one_line(note, 1000))
    document = JUnitXml("reprogate")
    document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    document.write(file)
    return file.getvalue()


def _case(results: Results, cell: CellResult, share: int) -> TestCase:
    """``share`` is the number of characters that its explanation and its log may take together."""
    case = TestCase(printable(cell.id), f"reprogate.{cell.scenario}", cell.seconds)
    if cell.verdict != "pass":
        not_red = Error if cell.verdict == "error" else Skipped
        kind = Failure if cell.red else not_red
        result = kind(one_line(f"{cell.verdict}: {cell.message or cell.reason}"), cell.verdict)
        result.text = explain(results, cell)[:share]
        share -= len(result.text)
        case.result = [result]
    if cell.log and share:
        cut = "[earlier output cut]\n" if len(cell.log) > share else ""
        case.system_out = cut + printable(cell.log[-share:])
    return case

"""Cells as pytest items, with the verdicts that ``reprogate run`` gives."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from reprogate.errors import UsageError
from reprogate.gate.gating import UNOBSERVED, cells_that_count
from reprogate.gate.loading import Run, load
from reprogate.gate.request import Request
from reprogate.gate.steps import SingleCells
from reprogate.output.privacy.results_door import ResultsDoor
from reprogate.output.results_report import explain
from reprogate.project.stored.cell_key import CellKey
from reprogate.text import for_terminal, one_line

_NODE = "reprogate"


class CellCollection:
    """The pytest plugin that ``--reprogate`` switches on."""

    def __init__(self, config: pytest.Config) -> None:
        named = [config.getoption(f"reprogate_{name}") for name in ("config", "baseline")]
        file, baseline = (Path(path) if path else None for path in named)
        door = ResultsDoor(config.getoption("reprogate_show_private"))
        running = contextlib.ExitStack()
        try:
            self._run = running.enter_context(
                load(Request(config=file, baseline=baseline), door=door)
            )
        except UsageError as error:
            raise pytest.UsageError(f"reprogate: {error}") from None
        config.add_cleanup(running.close)
        self._tested: dict[CellKey, bool] = {}
        self._notes: set[str] = set()
        self._observed: dict[str, bool] = {}  # by target

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            cells = _Cells.from_parent(collector, name=_NODE, nodeid=_NODE, run=self._run)
            report.result.append(cells)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.nodeid.startswith(f"{_NODE}::"):
            key = CellKey.parse(report.nodeid.removeprefix(f"{_NODE}::"), None)
            self._tested[key] = not report.skipped or hasattr(report, "wasxfail")
            self._notes |= {str(text) for name, text in report.user_properties if name == "note"}
            observed = dict(report.user_properties).get("observed")
            if key.target and observed is not None:
                self._observed[key.target] = self._observed.get(key.target) or bool(observed)

    @property
    def _only_skipped(self) -> bool:
        return {self._tested[key] for key in cells_that_count(list(self._tested))} == {False}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # pytest would exit 0 when everything skips, or nothing shows that a target trained.
        untested = self._only_skipped or not all(self._observed.values())
        if untested and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        unobserved = [UNOBSERVED.format(name) for name, seen in self._observed.items() if not seen]
        for note in [*sorted(self._notes), *unobserved]:
            terminalreporter.line(f"reprogate: {for_terminal(one_line(note))}")
        if self._only_skipped:
            terminalreporter.line(
                "reprogate: every cell that counts skipped, so nothing was tested", red=True
            )


class _Cells(pytest.Collector):
    def __init__(self, *, run: Run, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._run = run

    def collect(self) -> Iterator[pytest.Item]:
        cells = SingleCells(self._run)
        for key in cells.all_keys():
            yield _CellItem.from_parent(self, name=key.id, cells=cells, key=key)


class _CellItem(pytest.Item):
    def __init__(self, *, cells: SingleCells, key: CellKey, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._cells = cells
        self._key = key

    def runtest(self) -> None:
        results = self._cells.judge(self._key)
        cell = results.cells[0]
        self.user_properties.append(("verdict", cell.verdict))
        self.user_properties += [("note", note) for note in results.notes]
        if cell.shows_training or results.unobserved_targets():
            self.user_properties.append(("observed", cell.shows_training))
        if results.problems:
            pytest.fail(for_terminal(results.problems[0]), pytrace=False)
        self.add_report_section("call", "log", for_terminal(cell.log))
        if cell.verdict == "skip":
            pytest.skip(for_terminal(one_line(cell.message)))
        if cell.verdict == "known":
            pytest.xfail(for_terminal(one_line(f"known: {cell.signature}")))
        if cell.verdict != "pass":
            pytest.fail(for_terminal(f"{cell.verdict}\n{explain(results, cell)}"), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

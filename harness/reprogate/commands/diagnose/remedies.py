"""``--try-fixes``: searching the suspects' releases until the command passes."""

import itertools
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version
from pydantic import BaseModel

from reprogate import __version__
from reprogate.api.checks import Survey
from reprogate.causes.engine import Explanation, explain_failure
from reprogate.causes.signature import FailureKey, same_failure, signature
from reprogate.commands.diagnose import candidates
from reprogate.commands.diagnose.candidates import nearest_passing, suspects
from reprogate.commands.diagnose.observed_run import DiagnosedRun, observed
from reprogate.commands.diagnose.report import Attempt, DiagnoseReport, Remedy, Result
from reprogate.envs.cache import temporary_venv
from reprogate.envs.indexes import Indexes, find_indexes
from reprogate.envs.installer import Installer
from reprogate.envs.layers import Change, layer
from reprogate.envs.releases import parse_version
from reprogate.errors import Unavailable, Unreachable
from reprogate.project.journal import Journal, file_stamps
from reprogate.project.plugins import Catalogue
from reprogate.runtime.redaction import redact
from reprogate.system.signals import time_limit
from reprogate.text import one_line

_MOST_FOLLOW_UPS = 3  # further packages to fix, when one error gives way to the next
_RESUME = "The same command goes on from here."
_log = logging.getLogger("reprogate")


class _OutOfTime(BaseException):
    """The budget is spent. Like an interruption, it ends whatever is running."""


class Outcome(BaseModel):
    attempt: Attempt
    suspects: dict[str, str] = {}  # of the failure that it met in place of the first one
    used_layer: bool = True


@dataclass
class Attempts:
    """Tries sets of pins, each once: they are saved, so that a search can resume."""

    first: DiagnosedRun
    survey: Survey
    indexes: Indexes
    catalogue: Catalogue
    writable: Sequence[str]
    journal: Journal[dict[str, Outcome]]
    tried: list[Attempt]
    tell: Callable[[Attempt], None]
    running: list[str] | None = None  # the pins under which the command is running now

    def run(self, versions: Mapping[str, str], stays: Sequence[str] = ()) -> Outcome:
        """Try these releases. Other packages move as they require, unless in ``stays``."""
        pins = {name: f"{name}=={version}" for name, version in versions.items()}
        key = " ".join([*sorted(pins.values()), *stays])
        if key not in self.journal.entries:
            self.journal.entries[key] = self._run(pins, stays)
            self.journal.save()
        outcome = self.journal.entries[key]
        if outcome.attempt not in self.tried:
            self.tried.append(outcome.attempt)
            self.tell(outcome.attempt)
        return outcome

    def _run(self, wanted: Mapping[str, str], stays: Sequence[str]) -> Outcome:
        adds = any(name not in self.survey.packages for name in wanted)
        change, pins = Change(wanted, moves=True, stays=stays, builds=adds), list(wanted.values())
        try:
            with layer(change, self.survey, Path.cwd(), self.indexes) as made:
                if made.conflicts:
                    raise Unavailable(made.conflicts[0])
                others = sorted(made.packages.keys() - wanted.keys())
                pins += [f"{name}=={made.packages[name]}" for name in others]
                self.running = pins
                words = made.redirect(self.first.words)
                with observed(words, made.environ(), self.catalogue, writable=self.writable) as run:
                    self.running = None
                    is_intact = bool(run.workspace and made.is_intact(run.workspace))
                    outcome = self._judge(run, pins, "; ".join(made.objections))
                    pythons = set(map(os.path.dirname, run.pythons))
                outcome.used_layer = str(made.python.parent) in pythons and is_intact
                return outcome
        except Unreachable:
            raise
        except Unavailable as error:
            detail = one_line(redact(str(error)))
            return Outcome(attempt=Attempt(pins=pins, result="not-installed", detail=detail))

    def _judge(self, run: DiagnosedRun, pins: list[str], objections: str) -> Outcome:
        if run.recording.stop is None:
            return Outcome(attempt=Attempt(pins=pins, result="passes", detail=objections))
        if same_failure(_failure(run), _failure(self.first), ignore_counts=True):
            return Outcome(attempt=Attempt(pins=pins, result="same-failure"))
        detail = one_line(redact(run.recording.stop.summary))
        explained = explain_failure(run.recording, self.catalogue, run.log, run.survey())
        named = {
            each.facts.get("package") for each in explained.findings if each.confidence == "likely"
        }
        return Outcome(
            attempt=Attempt(pins=pins, result="other-failure", detail=detail),
            suspects={
                name: bound
                for name, bound in suspects(explained, self.catalogue).items()
                if name in named
            },
        )


def _failure(run: DiagnosedRun) -> FailureKey:
    """Identify an error apart from what each release, or each venv, adds to its words."""
    assert run.recording.stop
    message = run.recording.stop.summary.partition("\n")[0].partition(". Did you mean")[0]
    message = re.sub(r"\d+(?:\.\d+)+\w*|\(/[^)]*\)", "", message)
    return FailureKey(signature(run.recording.stop.kind, message))


def try_fixes(
    report: DiagnoseReport,
    run: DiagnosedRun,
    survey: Survey | None,
    catalogue: Catalogue,
    budget: float,
    writable: Sequence[str],
    tell: Callable[[Attempt], None],
) -> None:
    """Fill in the report's ``remedy``, ``forward``, ``tried`` and ``search``."""
    suspects = candidates.suspects(Explanation(report.diagnoses, report.failure), catalogue)
    if survey is None or not suspects:
        reason = (
            "nothing points at a package" if survey else "the command ran no Python 3.9 or later"
        )
        report.search = f"No other versions were tried: {reason}."
        return
    edited = file_stamps([*run.words, *run.opened, *(file for file, _ in run.recording.frames)])
    try:
        indexes = find_indexes(Path.cwd())
        inputs = ascii([__version__, os.getcwd(), run.words, survey, indexes, edited]).encode()
        journal = Journal("fixes", inputs, dict[str, Outcome])
        if journal.entries:
            _log.info("resuming, with %d attempts already made", len(journal.entries))
        attempts = Attempts(run, survey, indexes, catalogue, writable, journal, report.tried, tell)
        with (
            time_limit(budget, _OutOfTime),
            temporary_venv(
                "releases to try",
                Path.cwd(),
                indexes,
                lambda uv: _Search(uv, attempts).fill(report, suspects),
            ),
        ):
            journal.discard()
    except _OutOfTime:
        if attempts.running is not None:
            report.tried.append(Attempt(pins=attempts.running, result="unfinished"))
        report.search = f"The budget of {budget:g} seconds ran out. {_RESUME}"
    except Unreachable as error:
        report.search = f"The package index did not answer: {redact(str(error))} {_RESUME}"
    except Unavailable as error:
        report.search = f"No environment could be built: {redact(str(error))}"
    passed = [each for each in report.tried if each.result == "passes" and each.pins]
    if passed and not report.remedy:  # cut short while looking for a nearer release
        report.remedy = Remedy(pins=passed[-1].pins)


class _Search:
    def __init__(self, uv: Installer, attempts: Attempts) -> None:
        self._uv, self._attempts, self._survey = uv, attempts, attempts.survey
        self._stays: list[str] = []
        uv.create(str(self._survey.python))

    def fill(self, report: DiagnoseReport, suspects: Mapping[str, str]) -> None:
        absent = [name for name in suspects if name not in self._survey.packages]
        if doubtful := [name for name in absent if not candidates.may_install(name, self._survey)]:
            report.search = (
                f"{doubtful[0]} was not tried: no installed package declares it, and anyone can "
                "publish a package of that name. If it is the one that you mean, install it."
            )
            return
        report.search = _unfit(self._attempts.run({}))
        for package, bound in () if report.search else suspects.items():
            if found := self._fix(package, bound):
                report.remedy = Remedy(pins=found.pins)
                caller = next((each.facts.get("caller") for each in report.diagnoses), None)
                if caller and caller != package and self._goes_back(package, found):
                    self._stays = [package]
                    forward = self._upgrade(str(caller))
                    report.forward = Remedy(pins=forward.pins) if forward else None
                return
        report.search = (
            report.search or f"No release that was tried of {' or '.join(suspects)} passes."
        )

    def _fix(self, package: str, bound: str) -> Attempt | None:
        installed = self._survey.packages.get(package)
        if bound or installed is None:
            guess = candidates.best_guess(self._uv, package, bound, installed)
            if guess and (attempt := self._try(package, guess)).result == "passes":
                return attempt
        now = parse_version(installed or "")
        if now is None:
            return None
        return self._upgrade(package) or self._nearest(
            package, candidates.older(self._uv, package, now)
        )

    def _upgrade(self, package: str) -> Attempt | None:
        """Search the newer releases, unless the newest fails as the installed one does."""
        now = parse_version(self._survey.packages.get(package, ""))
        later = candidates.newer(self._uv, package, now) if now else []
        if not later or self._try(package, later[-1]).result == "same-failure":
            return None
        return self._nearest(package, later)

    def _nearest(self, package: str, releases: Iterable[Version]) -> Attempt | None:
        known, more = list[Version](), iter(releases)

        def result_of(index: int) -> Result | None:
            known.extend(itertools.islice(more, max(0, index + 1 - len(known))))
            return self._try(package, known[index]).result if index < len(known) else None

        found = nearest_passing(result_of)
        return None if found is None else self._try(package, known[found])

    def _try(self, package: str, version: Version) -> Attempt:
        """Try a release. If the next error says which other package it wants, give it that too."""
        versions = {package: str(version)}
        outcome = self._attempts.run(versions, self._stays)
        for _ in range(_MOST_FOLLOW_UPS):
            name, bound = next(iter(outcome.suspects.items()), (package, ""))
            installed = self._survey.packages.get(name)
            if name in versions or not (
                bound if installed else candidates.may_install(name, self._survey)
            ):
                break
            if (guess := candidates.best_guess(self._uv, name, bound, installed)) is None:
                break
            versions[name] = str(guess)
            outcome = self._attempts.run(versions, self._stays)
        return outcome.attempt

    def _goes_back(self, package: str, found: Attempt) -> bool:
        now = parse_version(self._survey.packages.get(package, ""))
        return bool(now and Version(found.pins[0].partition("==")[2]) < now)


def _unfit(control: Outcome) -> str | None:
    """Say why no experiment would prove anything, given a run with no package changed."""
    if not control.used_layer:
        return (
            "The command chooses or changes its own environment, so no other can be tried. Give "
            "one that takes python from PATH, and installs nothing."
        )
    if control.attempt.result == "passes":
        return "With no package changed the command now passes, so its failure is not steady."
    if control.attempt.result != "same-failure":
        return f"With no package changed it now fails in another way: {control.attempt.detail}"
    return None

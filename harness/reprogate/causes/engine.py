"""From a log to ranked diagnoses: the catalogue's patterns, and the structure of its traceback."""

import shlex
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

from reprogate.api.fault import Fault
from reprogate.api.findings import Finding
from reprogate.causes.libraries import distribution
from reprogate.causes.logs import Block, read_blocks
from reprogate.causes.matcher import Match, Matcher
from reprogate.causes.pasted_environment import read_environment
from reprogate.causes.report import Facts, TriageReport
from reprogate.causes.structure import Setting, describe_failure, explain
from reprogate.causes.tracebacks import Traceback, tracebacks
from reprogate.project.plugins import Catalogue
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

_MOST_EVIDENCE = 3
_SIGNATURE, _STRUCTURE, _FOREWARNED, _IN_WARNING, _HINT, _GUESS, _SYMPTOM = range(7, 0, -1)
_LINES_PARSED = 4000  # at each end of a log
_LONGEST_CHAIN = 4  # errors, each raised while handling the one before


def diagnose(log: BinaryIO, name: str, catalogue: Catalogue) -> list[Finding]:
    return triage(log, name, catalogue).diagnoses


def triage(
    log: BinaryIO,
    name: str,
    catalogue: Catalogue,
    setting: Setting | None = None,
    chain: Sequence[Traceback] = (),
    admit: Callable[..., None] | None = None,
) -> TriageReport:
    """List a log's faults, strongest evidence first, then earliest: causes precede effects.

    ``setting`` and the ``chain`` of errors are for a process that was seen live. ``admit`` is
    told of the code that the log's tracebacks show.
    """
    matcher, start, last = Matcher(catalogue.faults.values()), list[str](), deque[Block](maxlen=2)
    for block in read_blocks(log, name):
        matcher.feed(block)
        start = start or block.lines[:_LINES_PARSED]
        last.append(block)
    end = _end_of(last)
    environment = read_environment([*start, *(end.lines if end.first_line > 1 else ())])
    setting = setting or Setting(environment.packages if environment else {})
    printed = [replace(each, at=each.at + end.first_line - 1) for each in tracebacks(end.lines)]
    if admit:
        admit(*(call.code for each in printed[-_LONGEST_CHAIN:] for call in each.calls))
    places = {each.error: each.at for each in printed}
    chain = [replace(each, at=places.get(each.error, -1)) for each in chain] or printed
    chain = chain[-_LONGEST_CHAIN:]
    structural = _from_structure(chain, setting, catalogue, [*start, *end.lines])
    diagnoses = _ranked(matcher.matches, structural, catalogue, setting)
    # A wrapper's own traceback is often pasted without its frames.
    last_error = next((each for each in reversed(chain) if each.calls), chain and chain[-1])
    failure = describe_failure(last_error, setting) if last_error else None
    for diagnosis in diagnoses:
        diagnosis.where = failure.where if failure else None
    steps = [] if diagnoses else ["reprogate diagnose -- COMMAND"]
    if steps and failure and failure.raised_in:
        steps.append("reprogate bisect --good OLD --bad NEW -- COMMAND")
    return TriageReport(diagnoses=diagnoses, failure=failure, environment=environment, next=steps)


def _end_of(blocks: Sequence[Block]) -> Block:
    """Give the last lines of the last two blocks, which overlap."""
    first, last = blocks[0], blocks[-1]
    lines = [*first.lines[: last.first_line - first.first_line], *last.lines]
    skipped = max(0, len(lines) - _LINES_PARSED)
    return Block(first.first_line + skipped, lines[skipped:])


def _from_structure(
    chain: Sequence[Traceback], setting: Setting, catalogue: Catalogue, lines: Sequence[str]
) -> Finding | None:
    """Explain the last error, or one that it wraps. An error that was handled is only possible."""
    explained = [(each, explain(each, setting, catalogue.faults, lines)) for each in chain]
    found = [(each, diagnosis) for each, diagnosis in reversed(explained) if diagnosis]
    if not found:
        return None
    name = found[0][1].facts.get("name")
    # A wrapper repeats the message, and the first error has the frames that tell who asked.
    same = [pair for pair in found if pair[1].facts.get("name") == name and pair[0].calls]
    diagnosis = (same[-1] if same else found[0])[1]
    if found[0][0] is not chain[-1] and "import" not in chain[-1].error.lower():
        diagnosis.confidence = "possible"
    diagnosis.lines = list(filter(None, diagnosis.lines))
    return diagnosis


def _ranked(
    matches: Sequence[Match], structural: Finding | None, catalogue: Catalogue, setting: Setting
) -> list[Finding]:
    by_fault: dict[str, list[Match]] = {}
    for match in sorted(matches, key=lambda each: -_strength(each)):
        by_fault.setdefault(match.fault.id, []).append(match)
    explained = {m.line for m in matches if _strength(m) >= _IN_WARNING}
    ranks = []
    for found in by_fault.values():
        strength = _strength(found[0])
        if strength == _HINT and any(match.kind == "warning" for match in found):
            strength = _FOREWARNED
        # A hint says nothing where a signature has already explained its line.
        says_more = any(m.kind == "signature" or m.line not in explained for m in found)
        if strength and says_more:
            order = -strength, -len(found) if strength == _HINT else 0, found[0].line
            ranks.append((order, _diagnosis(found, strength, catalogue, setting)))
    if structural:
        rivals = {
            m.line for m in matches if _strength(m) == _SIGNATURE and m.fault.id != structural.fault
        }
        twin = next((pair for pair in ranks if pair[1].fault == structural.fault), None)
        sure = structural.confidence == "likely"
        order = -(_STRUCTURE if sure else _GUESS), 0, 0
        if rivals.isdisjoint(structural.lines) and not (twin and "package" in twin[1].facts):
            structural.confidence = (
                "likely" if twin and twin[1].confidence == "likely" else structural.confidence
            )
            ranks = [pair for pair in ranks if pair is not twin]
            ranks.append((min(order, twin[0]) if twin else order, structural))
    return [diagnosis for _, diagnosis in sorted(ranks, key=lambda pair: pair[0])]


def reading_of(fault: Fault, facts: Mapping[str, object]) -> Mapping[str, Any]:
    """Give the first of the fault's readings that these facts match, or an empty one."""
    return next((each for each in fault.readings if each["facts"].items() <= facts.items()), {})


def _strength(match: Match) -> int:
    if match.kind == "warning":
        return 0
    if match.fault.symptom:
        return _SYMPTOM
    return _HINT if match.kind == "hint" else _IN_WARNING if match.is_warning else _SIGNATURE


def _diagnosis(
    matches: list[Match], strength: int, catalogue: Catalogue, setting: Setting
) -> Finding:
    fault = matches[0].fault
    facts = {name: value for match in reversed(matches) for name, value in match.facts.items()}
    facts = _with_package(facts, fault, setting)
    evidence = sorted(list({m.line: m.text for m in matches}.items())[:_MOST_EVIDENCE])
    reading = reading_of(fault, facts)
    fix = reading.get("fix", fault.fix)
    needed = facts.get("requirement")
    install = [shlex.join(["pip", "install", str(needed)])] if needed else []
    return Finding(
        fault=fault.id,
        message="",
        confidence="possible"
        if matches[0].kind == "hint" and strength != _FOREWARNED
        else "likely",
        evidence=[one_line(redact(text), 600) for _, text in evidence],
        lines=[line for line, _ in evidence],
        facts=facts,
        cause=f"{reading.get('meaning', '')} {fault.cause}".strip(),
        fix=fix,
        next=[*install, *fault.next, *_repros(fault.id, catalogue)] or [fix],
    )


def _with_package(facts: Facts, fault: Fault, setting: Setting) -> Facts:
    """Spell the distribution to change in the usual way, with its version and what is required."""
    facts = {**facts, **reading_of(fault, facts).get("adds", {})}
    if "package" in facts:
        package = facts["package"] = distribution(str(facts["package"]))
        if "specifier" in facts:
            facts["requirement"] = package + str(facts.pop("specifier")).replace(" ", "")
        if package in setting.versions:
            facts.setdefault("version", setting.versions[package])
    return facts


def _repros(fault: str, catalogue: Catalogue) -> Iterable[str]:
    scenarios = [each for each in catalogue.scenarios.values() if fault in each.faults]
    for scenario in sorted(scenarios, key=lambda each: list(each.faults).index(fault))[:1]:
        yield f"reprogate repro {scenario.id}"

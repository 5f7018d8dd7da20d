"""A finished search as Markdown, for an issue or a pull request."""

from packaging.version import Version

from reprogate.commands.bisect.bisection import Boundary
from reprogate.output.escaping import code, text
from reprogate.text import one_line


def render(found: Boundary) -> str:
    lines = [
        f"## {found.package} {_what_happened(found)}",
        "",
        f"- Last good: {text(found.last_good or 'not installed')}",
        f"- First bad: {text(found.first_bad or 'not installed')}",
    ]
    if len(found.packages) > 1:
        lines.append(f"- Only together with the change of: {', '.join(found.packages[1:])}")
    if found.fault:
        lines.append(f"- Fault: {code(found.fault)}")
    if found.between:
        lines.append(f"- Not judged, so the change may be in any of: {', '.join(found.between)}")
    if found.also_changed:
        lines.append(f"- Its dependencies differ too: {', '.join(found.also_changed)}")
    lines += [f"- Unmet requirement: {code(conflict)}" for conflict in found.conflicts]
    lines += ["", "It fails with:", "", f"    {one_line(found.failure, 600)}"]
    if found.tried:
        lines += ["", "| Release | Result | Detail |", "|---|---|---|"]
    for tried in sorted(found.tried, key=lambda each: Version(each.version)):
        detail = "" if tried.result == "bad" else text(one_line(tried.detail))
        lines.append(f"| {tried.version} | {tried.result} | {detail} |")
    advice = f"Pin: {code(found.pin)}" if found.pin else f"Leave out {found.package}."
    return "\n".join([*lines, "", advice, ""])


def _what_happened(found: Boundary) -> str:
    if not (found.last_good and found.first_bad):
        return "was removed" if found.last_good else "was added"
    if not found.tried:
        return "comes from another build or source"
    before, after = sorted((found.last_good, found.first_bad), key=Version)
    change = "was fixed" if after == found.last_good else "broke"
    return f"{change} after {before}, by {after}" if found.between else f"{change} in {after}"

"""A finished search as Markdown, for an issue or a pull request."""

from packaging.version import Version

from reprogate.bisecting.bisection import Boundary
from reprogate.messages.markdown import code, text
from reprogate.messages.text import one_line


def render(found: Boundary) -> str:
    before, after = sorted((found.last_good, found.first_bad), key=Version)
    change = "was fixed" if found.is_fix else "broke"
    when = f"after {before}, by {after}" if found.between else f"in {after}"
    lines = [
        f"## {found.package} {change} {when}",
        "",
        f"- Last good: {found.last_good}",
        f"- First bad: {found.first_bad}",
    ]
    if found.fault:
        lines.append(f"- Fault: {code(found.fault)}")
    if found.between:
        lines.append(f"- Not judged, so the change may be in any of: {', '.join(found.between)}")
    if found.also_changed:
        lines.append(f"- Its dependencies differ too: {', '.join(found.also_changed)}")
    lines += [f"- Unmet requirement: {code(conflict)}" for conflict in found.conflicts]
    lines += ["", "It fails with:", "", f"    {one_line(found.failure, 600)}"]
    lines += ["", "| Release | Result | Detail |", "|---|---|---|"]
    for tried in sorted(found.tried, key=lambda each: Version(each.version)):
        detail = "" if tried.result == "bad" else text(one_line(tried.detail))
        lines.append(f"| {tried.version} | {tried.result} | {detail} |")
    return "\n".join([*lines, "", f"Pin: `{found.pin}`", ""])

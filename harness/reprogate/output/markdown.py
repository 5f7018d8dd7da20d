"""Any report as Markdown, in which untrusted text stays text."""

import functools
import re
from collections.abc import Callable

from reprogate.project.report import Fact, Grid, Note, Report, Section
from reprogate.runtime.redaction import redact
from reprogate.text import one_line

# A comparison of versions, as in numpy<2, cannot open a tag.
_UNSAFE_IN_TICKS = re.compile(r"[`|&]|[<>](?![=0-9])|\]\(|^\s|\s$|^$")
_ACTIVE = re.compile(r"[\\`*_\[\]<|&~$@#]|:(?=//)|(?<=www)\.")
_PLAIN_LINK = re.compile(r"https://[\w./-]+")
_ICONS = {"good": "✅", "warning": "🟡", "quiet": "⚪", "broken": "⚠️", "bad": "❌"}
_MOST_SUBJECTS = 10
_LONGEST_QUOTE = 600

_Hide = Callable[[str], str]


def render(report: Report) -> str:
    hide: _Hide = functools.partial(redact, home=True, user=True) if report.HIDES_USER else str
    blocks = [f"## {text(report.heading())}"] if report.heading() else []
    for section in report.sections():
        blocks += _blocks(section, report.TOP_LEVEL, hide)
    return "\n\n".join(blocks) + "\n"


def text(value: str, longest: int = 1000) -> str:
    """Escape text so that it cannot become markup, a link, a mention or a table cell."""
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", one_line(value, longest))


def code(value: str, longest: int = 1000) -> str:
    """Format text as inline code: in backticks where that is safe, else as escaped HTML."""
    line = one_line(value, longest)
    return f"<code>{text(line, longest)}</code>" if _UNSAFE_IN_TICKS.search(line) else f"`{line}`"


def _blocks(section: Section, level: int, hide: _Hide) -> list[str]:
    blocks: list[str] = []
    previous = None
    for part in section.parts:
        if isinstance(part, Section):
            blocks += _blocks(part, level + 1, hide)
        elif isinstance(part, Grid):
            blocks.append(_table(part))
        elif isinstance(part, Note):
            blocks.append(text(hide(part.text)))
        elif isinstance(previous, Fact):
            blocks[-1] += "\n" + _item(part, hide)
        else:
            blocks.append(_item(part, hide))
        previous = part
    title = text(hide(section.title))
    if section.subjects:
        title += " " + ", ".join(map(code, section.subjects[:_MOST_SUBJECTS]))
    if len(section.subjects) > _MOST_SUBJECTS:
        title += f" and {len(section.subjects) - _MOST_SUBJECTS} more"
    if section.is_folded:
        return [f"<details><summary>{title}</summary>", *blocks, "</details>"]
    return [f"{'#' * level} {title}", *blocks] if title else blocks


def _item(fact: Fact, hide: _Hide) -> str:
    if isinstance(fact.text, list):
        value = ", ".join(_name(hide(name)) for name in fact.text)
    elif fact.kind == "prose":
        value = text(hide(fact.text))
    elif fact.kind == "quote":
        value = code(hide(fact.text), _LONGEST_QUOTE)
    else:
        value = code(hide(fact.text))
    return f"- {text(fact.label)}: {value}"


def _name(name: str) -> str:
    return f"<{name}>" if _PLAIN_LINK.fullmatch(name) else code(name)


def _table(grid: Grid) -> str:
    rows = [[text(heading) for heading in grid.headings], ["---"] * len(grid.headings)]
    rows += [[_cell(note) for note in row] for row in grid.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(note: Note) -> str:
    if note.style == "code":
        return code(note.text)
    return f"{_ICONS.get(note.style, '')} {text(note.text)}".lstrip()

import html

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reprogate.output.markdown import code

PIECES = st.sampled_from([*"<>=`|&*[]()\\/!2a", "<b>", "<=", "<2@a.b>", "&lt;"])


@given(st.lists(PIECES, min_size=1).map("".join))
@example("numpy<2")
def test_code_shows_its_text_and_nothing_else(value):
    shown = MarkdownIt("commonmark").renderInline(code(value))
    inside = shown.removeprefix("<code>").removesuffix("</code>")
    assert inside != shown and "<" not in inside and html.unescape(inside) == value


def test_a_requirement_can_be_copied_from_the_source():
    assert code("pip install 'numpy>=1.26,<2'") == "`pip install 'numpy>=1.26,<2'`"

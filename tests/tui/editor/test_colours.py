"""Highlighting knows where strings and comments begin and end, wherever the view starts."""

import pytest

from pairlab_tui.widgets.editor import edits
from pairlab_tui.widgets.editor.buffer import Buffer, Position
from pairlab_tui.widgets.editor.colours import COMMENT, STRING

CASES = [
    ("a.py", 'x = """', "def inside():", '"""', STRING),
    ("a.go", "var x = `", "func inside() {", "`", STRING),
    ("a.go", "/*", "func inside() {", "*/", COMMENT),
    ("a.rs", "/* /* nested */", "fn inside() {", "*/", COMMENT),
    ("a.ts", "const x = `", "function inside() {", "`;", STRING),
]


def refine(buffer):
    while not buffer.colours.is_exact(len(buffer.lines)):
        buffer.colours.refine(len(buffer.lines), 0.01)


@pytest.mark.parametrize(("path", "opening", "code", "closing", "style"), CASES)
def test_code_deep_in_a_long_string_or_comment_is_not_code(path, opening, code, closing, style):
    buffer = Buffer(path, "\n".join([opening, *[code] * 900, closing, code]).encode(), None)
    assert buffer.colours[800]
    refine(buffer)
    assert set(buffer.colours[800]) == {style}
    assert buffer.colours[902][0] == "code.keyword"
    for row in (5, 800):
        buffer.select(Position(row, 0))
        edits.insert(buffer, "if ")
        assert set(buffer.colours[row]) == {style}


@pytest.mark.parametrize(("path", "opening", "code", "closing", "style"), CASES)
def test_opening_a_string_or_comment_recolours_the_rows_below_at_once(path, opening, code, closing, style):
    buffer = Buffer(path, "\n".join(["", code, code, closing]).encode(), None)
    refine(buffer)
    assert buffer.colours[2][0] == "code.keyword"
    edits.insert(buffer, opening)
    assert [buffer.colours[row][-1] for row in range(3)] == [style] * 3


def test_closing_a_comment_recolours_the_rows_above():
    buffer = Buffer("a.go", b"/*\nfunc a() {}\n", None)
    refine(buffer)
    buffer.select(Position(2, 0))
    edits.insert(buffer, "*/")
    refine(buffer)
    assert set(buffer.colours[1]) == {COMMENT}

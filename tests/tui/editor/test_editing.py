"""What each edit does to the text. In the cases, ‸ is the cursor and « is the other end of a selection."""

import functools

import pytest

from pairlab_tui.widgets.editor import edits, motions
from pairlab_tui.widgets.editor.buffer import Buffer, Position


def place(text, mark):
    before = text[: text.index(mark)].replace("«", "").replace("‸", "")
    return Position(before.count("\n"), len(before.rpartition("\n")[2]))


def buffer_of(text, path="code.py"):
    content = text.replace("«", "").replace("‸", "").encode()
    buffer = Buffer(path, content, content)
    buffer.select(place(text, "«" if "«" in text else "‸"), place(text, "‸"))
    return buffer


def type_in(buffer, text):
    for character in text:
        if character == "\n":
            edits.new_line(buffer)
        else:
            edits.type_character(buffer, character)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "if a:  # why\n    b = [\n        1,\n    ]\nelif c:\n    return\nelse:\n    pass\nend"),
        ("a.py", 'x = "("\n# note:\ny = 1'),
        ("a.py", "if a: b\nelse: c"),
        ("a.py", "def f():\n    return g(\n        1,\n    )"),
        ("a.go", 'func f() {\n\tswitch x {\n\tcase 1:\n\t\tg("}")\n\tdefault:\n\t\th()\n\t}\n}'),
        ("a.rs", "fn f() {\n    if a {\n        b();\n    } else {\n        c();\n    }\n}"),
        ("a.ts", "const f = () => {\n  g({\n    a: 1,\n  });\n};"),
    ],
)
def test_code_typed_with_no_indentation_comes_out_indented(path, code):
    buffer = buffer_of("‸", path)
    type_in(buffer, "\n".join(line.lstrip() for line in code.split("\n")))
    assert buffer.content.decode() == code


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [
        (edits.new_line, "f(‸)", "f(\n    ‸\n)"),
        (edits.new_line, "if a:\n    ‸", "if a:\n\n    ‸"),
        (edits.new_line, "def f(a,\n      b):‸", "def f(a,\n      b):\n    ‸"),
        (edits.delete_left, "if a:\n    b\n        ‸c", "if a:\n    b\n    ‸c"),
        (edits.delete_left, "if a:\n    b\n      ‸c", "if a:\n    b\n    ‸c"),
        (edits.delete_left, "a\n‸b", "a‸b"),
        (edits.delete_right, "‸e\u0301x", "‸x"),
        (edits.delete_word_left, "a.some_name ‸b", "a.‸b"),
        (edits.delete_word_right, "a‸ some_name.b", "a‸.b"),
        (edits.delete_to_line_start, "    a = b‸c", "    ‸c"),
        (edits.indent, "a‸b", "a   ‸b"),
        (edits.indent, "«if a:\n\n\tb\n‸c", "«\tif a:\n\n\t\tb\n‸c"),
        (edits.indent, "if a:\n  «b‸", "if a:\n    «b‸"),
        (edits.outdent, "«if a:\n    b\n        c‸", "«if a:\nb\n    c‸"),
        (edits.toggle_comment, "«  a\n\n    b‸", "«  # a\n\n  #   b‸"),
        (edits.toggle_comment, "«  # a\n\n  #   b‸", "«  a\n\n    b‸"),
        (edits.duplicate_lines, "a\nb‸", "a\nb\nb‸"),
        (edits.delete_lines, "a\nb‸\nc\n", "a\nc‸\n"),
        (edits.delete_lines, "a\nb‸", "a‸"),
        (functools.partial(edits.move_lines, way=1), "«a\nb\n‸c\n", "c\n«a\nb\n‸"),
        (functools.partial(edits.move_lines, way=1), "a\nb‸\n", "a\nb‸\n"),
        (functools.partial(edits.move_lines, way=-1), "a\nb‸", "b‸\na"),
        (motions.go_to_bracket, 'f‸(")",\n[1])', 'f(")",\n[1]‸)'),
        (motions.select_word, "a.some‸_name()", "a.«some_name‸()"),
    ],
)
def test_a_command_changes_the_text_and_the_selection(command, before, after):
    buffer, expected = buffer_of(before), buffer_of(after)
    command(buffer)
    assert (buffer.content, buffer.anchor, buffer.cursor) == (
        expected.content,
        expected.anchor,
        expected.cursor,
    )


@pytest.mark.parametrize(
    ("path", "commented"),
    [
        *((path, "// x") for path in ("a.go", "a.rs", "a.ts", "a.tsx", "a.c")),
        *((path, "# x") for path in ("a.py", "a.toml", "a.yaml", "a.sh", "Makefile", "unknown")),
        *((path, "<!-- x -->") for path in ("a.html", "a.md")),
        ("a.css", "/* x */"),
        ("a.lua", "-- x"),
    ],
)
def test_a_comment_is_written_in_the_files_language(path, commented):
    buffer = buffer_of("x‸", path)
    edits.toggle_comment(buffer)
    assert buffer.content.decode() == commented
    edits.toggle_comment(buffer)
    assert buffer.content == b"x"


def test_undo_takes_back_a_word_at_a_time():
    buffer, seen = buffer_of("‸"), []
    type_in(buffer, "one two\nthree")
    for _ in range(4):
        buffer.undo()
        seen.append(buffer.content)
    assert seen == [b"one two\n", b"one two", b"one", b""]


def test_moving_down_keeps_the_cell_past_tabs_wide_characters_and_short_lines():
    buffer, seen = buffer_of("abcd‸e\n\tx\n\n漢字x"), []
    for _ in range(3):
        motions.move_by_rows(buffer, 1, extend=False)
        seen.append(buffer.cursor.column)
    assert seen == [1, 0, 2]

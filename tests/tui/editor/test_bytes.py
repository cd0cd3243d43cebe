"""Opening, editing and saving a file changes only the bytes that were edited."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairlab.errors import InputError
from pairlab_tui.widgets.editor import edits as linewise
from pairlab_tui.widgets.editor import edits as typed
from pairlab_tui.widgets.editor import why_not_editable
from pairlab_tui.widgets.editor.buffer import Buffer, Position

PIECES = [b"a", b"if x:", b" ", b"    ", b"\t", b"\n", b"\n", b"\r\n", b"\r\n", b"\r", b"\x0c", b"\x1b[31m"]
PIECES += [
    b"(",
    b")",
    b'"""',
    b"# ",
    b"\xe9",
    b"\x85",
    b"\xff",
    *(char.encode() for char in "é漢\u2028\ufeff"),
]
BODIES = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)
FILES = st.tuples(st.sampled_from([b"", codecs.BOM_UTF8]), BODIES).map(b"".join)
PLACES = st.tuples(st.integers(0, 8), st.integers(0, 12))
COMMANDS = [
    typed.new_line,
    typed.delete_left,
    typed.delete_right,
    typed.delete_word_left,
    typed.delete_word_right,
    typed.delete_to_line_start,
    lambda buffer: typed.type_character(buffer, ")"),
    lambda buffer: typed.type_character(buffer, ":"),
    lambda buffer: typed.insert(buffer, "one\ntwo"),
    linewise.indent,
    linewise.outdent,
    linewise.toggle_comment,
    linewise.duplicate_lines,
    linewise.delete_lines,
    lambda buffer: linewise.move_lines(buffer, 1),
    lambda buffer: linewise.move_lines(buffer, -1),
    lambda buffer: buffer.reload(b"caf\xe9\r\na\n"),
]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)


def byte_offset(content, buffer, place):
    rows = content.removeprefix(codecs.BOM_UTF8).split(b"\n")
    before = buffer.text(place.row)[: place.column].encode(buffer.encoding.codec, "surrogateescape")
    assert rows[place.row].startswith(before)
    return len(content) - len(b"\n".join(rows[place.row :])) + len(before)


@seeded
@given(FILES, PLACES, PLACES, st.text("xy\té\n", max_size=5))
def test_only_the_edited_bytes_differ(content, anchor, cursor, text):
    buffer = Buffer("code.py", content, content)
    assert buffer.content == content
    buffer.select(Position(*anchor), Position(*cursor))
    start, end = (byte_offset(content, buffer, place) for place in buffer.selection)
    line_break = content.find(b"\n", start) if b"\n" in content[start:] else content.rfind(b"\n")
    ending = "\r\n" if content[: line_break + 1].endswith(b"\r\n") else "\n"
    typed.insert(buffer, text)
    inserted = text.replace("\n", ending).encode(buffer.encoding.codec)
    assert buffer.content == content[:start] + inserted + content[end:]


@seeded
@given(FILES, st.lists(st.tuples(PLACES, st.none() | PLACES, st.sampled_from(COMMANDS)), max_size=8))
def test_any_edits_undo_to_the_original_bytes_and_redo_again(content, edits):
    buffer = Buffer("code.py", content, content)
    for anchor, cursor, command in edits:
        buffer.select(Position(*anchor), cursor and Position(*cursor))
        command(buffer)
        assert [bool(line.ending) for line in buffer.lines] == [True] * (len(buffer.lines) - 1) + [False]
        assert len(buffer.marks.rows) == len(buffer.lines)
        assert all(len(buffer.colours[row]) == len(line.text) + 1 for row, line in enumerate(buffer.lines))
    edited = buffer.content
    for _ in edits:
        buffer.undo()
    assert buffer.content == content
    for _ in edits:
        buffer.redo()
    assert buffer.content == edited


@seeded
@given(FILES, FILES)
def test_a_reload_gives_the_new_bytes_and_undoes_in_one_step(old, new):
    buffer = Buffer("code.py", old, None)
    buffer.reload(new)
    assert buffer.content == new
    buffer.undo()
    assert buffer.content == old


def test_moved_and_commented_lines_keep_their_own_endings():
    buffer = Buffer("code.py", b"a\r\nb\nc", None)
    linewise.move_lines(buffer, 1)
    assert buffer.content == b"b\na\r\nc"
    buffer.select(Position(0, 0), Position(2, 1))
    linewise.toggle_comment(buffer)
    assert buffer.content == b"# b\n# a\r\n# c"


def test_a_character_that_the_encoding_cannot_hold_is_refused_by_name():
    buffer = Buffer("code.py", b"caf\xe9", None)
    buffer.select(Position(0, 0), Position(0, 4))
    with pytest.raises(InputError, match=r"Latin-1.*'→'"):
        typed.insert(buffer, "a → b")
    assert buffer.content == b"caf\xe9"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x89PNG\0", "binary"),
        ("text".encode("utf-16"), "UTF-16"),
        (b"a line of text that goes on and on, and on and on\n" * 45_000, "2 MB"),
        (b"\n" * 60_000, "50,000 lines"),
        (b"x" * 30_000, "a line of over"),
    ],
    ids=["binary", "utf-16", "bytes", "lines", "long line"],
)
def test_binary_and_huge_files_get_a_notice(content, words):
    assert words in why_not_editable(content)


def test_odd_text_gets_no_notice():
    assert [why_not_editable(content) for content in (b"", b"caf\xe9\r\x1b", b"x\n" * 10_000)] == [None] * 3

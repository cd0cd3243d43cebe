"""Paired brackets, completion, reverting, and the marks that follow edits."""

import random
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.vcs.search import Hit
from pairlab_tasks import __path__ as built_in
from pairlab_tui.widgets.editor import CodeEditor, edits
from pairlab_tui.widgets.editor.brackets import PairedBrackets
from pairlab_tui.widgets.editor.buffer import Buffer, Position
from pairlab_tui.widgets.editor.changes import Claim
from pairlab_tui.widgets.editor.completion import Vocabulary, completions_at_cursor
from tests.tui.editor.harness import opened
from tests.tui.editor.test_editing import buffer_of, type_in

NAMES = Vocabulary(["ctx.params", "Store.put", "Store._paths", "Shelf.pull", "parse_args", "Parser"])


def type_paired(buffer, text):
    brackets = PairedBrackets(buffer)
    for character in text:
        if character == "\b":
            brackets.delete_left() or edits.delete_left(buffer)
        elif not brackets.type_character(character):
            type_in(buffer, character)
    return buffer.content.decode()


@pytest.mark.parametrize(
    ("path", "before", "keys", "after"),
    [
        ("a.py", "‸", "f(x[1", "f(x[1])"),
        ("a.py", "‸", "f(x[1])", "f(x[1])"),
        ("a.py", "‸", "f(\b", "f"),
        ("a.py", "‸name", "f(", "f(name"),
        ("a.py", "f(‸)", ")", "f())"),
        ("a.py", "‸", 'f("(', 'f("()'),
        ("a.py", "‸", 'f("a)', 'f("a))'),
        ("a.py", "‸", "# see (", "# see ("),
        ("a.go", "‸", 'f("(")', 'f("(")'),
        ("a.go", "‸", "if x {\ny()", "if x {\n\ty()\n}"),
        ("a.go", "‸", "if x {\ny()\n}", "if x {\n\ty()\n}"),
        ("a.ts", "‸", 'b = /("[^"]*")/;', 'b = /("[^"]*")/;'),
        ("a.ts", "‸", "c = /\\(/;", "c = /\\(/;"),
        ("a.ts", "‸", "s.split(/['x]/);", "s.split(/['x]/);"),
        ("a.ts", "‸", "x = a / f(", "x = a / f()"),
        ("a.rs", "‸", "fn f(x: &'a str) {", "fn f(x: &'a str) {}"),
    ],
)
def test_brackets_come_in_pairs_in_code(path, before, keys, after):
    assert type_paired(buffer_of(before, path), keys) == after


def test_a_pair_that_was_deleted_is_forgotten():
    buffer = buffer_of("f(\n    a\n)\n‸\n")
    brackets = PairedBrackets(buffer)
    assert brackets.type_character("(")
    edits.delete_lines(buffer)
    buffer.select(Position(1, 5))
    assert not brackets.type_character(")")


@pytest.mark.parametrize("ending", ["py", "go", "rs", "ts"])
def test_typing_every_bracket_oneself_gives_the_same_text_as_without_pairs(ending):
    files = sorted(Path(built_in[0]).glob(f"*/repo/**/*.{ending}"))
    blocks = [block for file in files for block in file.read_text().split("\n\n") if len(block) < 300]
    whole = [one for one in blocks if all(one.count(a) == one.count(b) for a, b in ("()", "{}", "[]"))]
    for block in random.Random(1).sample([one for one in whole if '"""' not in one], 12):
        text, plain = "\n".join(map(str.strip, block.split("\n"))), buffer_of("‸", f"a.{ending}")
        type_in(plain, text)
        assert type_paired(buffer_of("‸", f"a.{ending}"), text) == plain.content.decode()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("pa‸", ["parse_args", "Parser"]),
        ("Pa‸", ["Parser"]),
        ("path = 1\nfar = 'parrot'  # paint\npa‸", ["path", "parse_args", "Parser"]),
        ("ctx.‸", ["params"]),
        ("self.‸", ["put"]),
        ("self._‸", ["_paths"]),
        ("shelf.p‸", ["pull", "params", "put"]),
        ("p‸", None),
        ("parse_args‸", None),
        ("user = username\nuser‸", None),
        ("pa‸ge", None),
        ("x = 'pa‸", None),
        ("# pa‸", None),
        ("1.‸", None),
    ],
)
def test_the_names_that_are_offered(text, names):
    offer = completions_at_cursor(buffer_of(text), NAMES, "Store", asked=False)
    assert (offer and offer.names) == names


async def test_tab_takes_a_name_and_enter_does_only_after_an_arrow():
    editor = CodeEditor("code.py", b"", b"", aids=["completion"])
    editor.vocabulary = NAMES
    async with opened(b"", editor=editor) as desk:
        await desk.press(*"pa")
        assert [row.split() for row in desk.rows()[1:3]] == [["›parse_args", "tab"], ["Parser"]]
        await desk.press("tab", "enter", *"Pa", "enter", *"pa", "up", "enter", " ", *"pa", "escape", "tab")
        assert editor.text.rstrip() == "parse_args\nPa\nParser pa"
        await desk.press("ctrl+u", "ctrl+@", "tab")
        assert editor.text.endswith("\nPa")


@pytest.mark.parametrize(
    ("base", "now", "row", "after"),
    [
        ("a\nb\nc\nd\n", "A\nb\nx\ny\nd\n", 3, "A\nb\nc\nd\n"),
        ("a\nb\nc\n", "a\nc\n", 1, "a\nb\nc\n"),
        ("a\r\nb\r\n", "a\r\n", 1, "a\r\nb\r\n"),
        ("a\nb", "a\nb\nc\n", 2, "a\nb"),
        ("a\nb\n", "a\nb", 1, "a\nb\n"),
        ("", "new\n", 0, ""),
        ("old\n", "", 0, "old\n"),
    ],
)
def test_a_change_is_reverted_and_undo_brings_it_back(base, now, row, after):
    buffer = Buffer("a.txt", now.encode(), base.encode())
    buffer.select(Position(row, 0))
    edits.revert(buffer)
    assert buffer.content.decode() == after
    buffer.undo()
    assert buffer.content.decode() == now


@pytest.mark.parametrize(
    ("now", "base", "words"),
    [
        (b"a\nC\n", b"a\nc\n", "nothing here"),
        (b"a\n", None, "not in the base"),
        (b"\xe9\n", "€\n".encode(), "cannot hold"),
    ],
)
def test_what_cannot_be_reverted_is_left_alone(now, base, words):
    buffer = Buffer("a.txt", now, base)
    with pytest.raises(InputError, match=words):
        edits.revert(buffer)
    assert buffer.content == now


def test_announced_lines_and_errors_follow_edits():
    buffer = Buffer("a.txt", b"new\na\nb\nc\nd\n", b"a\nb\nc\nd\n")
    buffer.marks.claim([Claim("B", 2, 3, is_of_base=True), Claim("C", 90, 99, is_of_base=True)])
    buffer.errors = {0: Hit(path="a.txt", line=1, text="first"), 4: Hit(path="a.txt", line=5, text="last")}
    type_in(buffer, "x\n")
    assert [buffer.text(row) for row, seat in enumerate(buffer.marks.claimed) if seat] == ["b", "c"]
    assert {buffer.text(row): error.text for row, error in buffer.errors.items()}["d"] == "last"
    buffer.select(Position(5, 0))
    type_in(buffer, "x")
    assert 5 not in buffer.errors

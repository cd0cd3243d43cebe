import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.record.log import open_store
from pairlab.session.tools.text_edits import (
    EditRefused,
    clipped_line,
    content_after,
    replace_once,
    rewritten,
    shown_lines,
)
from tests.support.sessions import run
from tests.support.tiny_task import solve, write_files

BOM = b"\xef\xbb\xbf"
LONG = "x" * 600


@pytest.mark.parametrize(
    ("content", "sent", "result"),
    [
        (b"a\r\nb\r\n", "0\na\nB\nc\n", b"0\r\na\r\nB\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nx\nb\ny\nC\nd\n", b"a\r\nx\r\nb\ny\r\nC\r\nd\n"),
        (b"a\r\nb\r\n", "a\r\nb\n", b"a\r\nb\n"),
        (b"a\nb\n", "a\r\nb\r\n", b"a\r\nb\r\n"),
        (b"a\r\nb", "A\nb\n", b"A\r\nb"),
        (b"a\r\nb", "a\nb\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"a\nb\n", "A\nb", b"A\nb\n"),
        (b"a\nb\n", "c", b"c"),
        (BOM + b"a\nb\n", "A\nb\n", BOM + b"A\nb\n"),
        (BOM + b"a\n", "\ufeffa\nb\n", BOM + b"a\nb\n"),
        (BOM + b"a\r\n", "", b""),
        (b"caf\xe9\ncaf\xe8\n1\n", "caf\ufffd\ncaf\ufffd\n2\n", b"caf\xe9\ncaf\xe8\n2\n"),
        (b"caf\xe9 = 1\n", "caf\ufffd = 2\n", b"caf\xe9 = 2\n"),
        (b"a\n", "\ufffd\n", "\ufffd\n".encode()),
        (f"{LONG}\na\n".encode(), f"{clipped_line(LONG)}\nb\n", f"{LONG}\nb\n".encode()),
        (b"\0\r\n", "a\n", b"a\n"),
    ],
)
def test_write_keeps_what_view_hides(content, sent, result):
    assert rewritten(content, sent.encode()) == result


@pytest.mark.parametrize(
    ("content", "old", "new", "result"),
    [
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx\nc", b"a\r\nb\nx\nc\r\n"),
        (b"a\nb\r\nc\n", "b", "b\nx", b"a\nb\r\nx\r\nc\n"),
        (b"a\nb\r\nc\n", "b\n", "x\ny\n", b"a\nx\r\ny\r\nc\n"),
        (b"a\r\nb\r\nc\n", "\nb", "", b"a\r\nc\n"),
        (b"a\r\nb", "b", "b\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a", "a\r\nx", b"a\r\nx\nb\n"),
        (b"a\nb\r\na\r\nb\n", "a\r\nb", "c", b"a\nb\r\nc\n"),
        (b"\xe8 caf\xe9 = 1\r\n", "caf\ufffd = 1", "caf\ufffd = 2", b"\xe8 caf\xe9 = 2\r\n"),
        (BOM + b"a\r\n", "a\n", "0\na\n", BOM + b"0\r\na\r\n"),
    ],
)
def test_edit_matches_the_text_as_view_shows_it(content, old, new, result):
    assert replace_once(content, old.encode(), new.encode())[0] == result


def test_text_that_is_shown_twice_is_not_unique_whatever_its_endings():
    with pytest.raises(EditRefused, match="more than once"):
        replace_once(b"a\nb\na\r\nb\n", b"a\nb", b"c")


@pytest.mark.parametrize(
    ("sent", "cause"), [("caf\ufffd = 1\n", "not all UTF-8"), (clipped_line(LONG) + "\n", "would be lost")]
)
def test_a_write_that_would_lose_unseen_bytes_is_refused(sent, cause):
    with pytest.raises(EditRefused, match=cause):
        rewritten(b"caf\xe9\ncaf\xe8\n", sent.encode())


@given(st.lists(st.sampled_from([b"a", b"b", b"\n", b"\r\n", b"\xe9", b"\xe2\x82", b" "]), min_size=1))
def test_writing_back_what_view_showed_changes_nothing(pieces):
    content = b"".join(pieces)
    assert rewritten(content, "".join(f"{line}\n" for line in shown_lines(content)).encode()) == content


@pytest.mark.slow
async def test_two_seats_that_rewrite_different_parts_of_a_crlf_file_merge(task):
    text = "".join(f"line {number}\n" for number in range(9))

    def saved_on_windows(text):
        return BOM + text.replace("\n", "\r\n").removesuffix("\r\n").encode()

    def rewrite(old, new):
        return {"tool": "write", "path": "dos.txt", "content": text.replace(old, new)}

    write_files(task, {"repo/dos.txt": saved_on_windows(text)})
    saved = await run(task, [rewrite("1", "one"), solve(1)], [rewrite("8", "eight"), solve(2)])
    assert (saved.summary["outcome"], saved.summary["merge"]["status"]) == ("pass", "clean")
    written = open_store(saved.folder).read(saved.state.seats["A"].tree, "dos.txt")
    assert written == saved_on_windows(text.replace("1", "one"))
    assert "line endings" in saved.outputs("A")[0]


@pytest.mark.parametrize(("content", "old"), [(b"a\n", "b"), (b"", "b"), (b"a\n", "")])
def test_replacing_all_of_what_is_not_there_is_no_edit(content, old):
    with pytest.raises(EditRefused):
        content_after(content, {"old": old, "new": "c", "replace_all": True})


def test_replacing_all_changes_each_place_and_can_make_a_file():
    assert content_after(b"a b a", {"old": "a", "new": "c", "replace_all": True}) == b"c b c"
    assert content_after(b"", {"old": "", "new": "c", "replace_all": True}) == b"c"

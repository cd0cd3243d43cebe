"""Bookmarks and notes are kept beside the log, and no failure loses one."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.record.notes import NOTES_NAME, Bookmark, Notebook

SAMPLE = Path(__file__).parents[1] / "samples" / "notes-1"


def pairs(notes):
    return [(note.event, note.text) for note in notes]


def test_notes_in_the_first_format_still_read_and_are_written_the_same(tmp_path):
    notes = Notebook(SAMPLE).read()
    assert pairs(notes) == [(12, ""), (31, "A promised to leave get() alone — see its first message")]
    for note in reversed(notes):
        Notebook(tmp_path).add(note)
    assert (tmp_path / NOTES_NAME).read_bytes() == (SAMPLE / NOTES_NAME).read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == [NOTES_NAME]


def test_any_text_comes_back_as_it_was_written(tmp_path):
    text = '[/x] "quoted" \x1b[2J \0 漢字 \n'
    Notebook(tmp_path).add(Bookmark(event=1, text=text))
    assert pairs(Notebook(tmp_path).read()) == [(1, text)]


def test_writers_at_the_same_time_lose_none_of_each_others(tmp_path):
    def write(first):
        for event in range(first, first + 10):
            Notebook(tmp_path).add(Bookmark(event=event))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, (0, 10, 20)))
    assert [note.event for note in Notebook(tmp_path).read()] == list(range(30))


def test_two_edits_of_one_note_are_both_kept(tmp_path):
    [old] = Notebook(tmp_path).add(Bookmark(event=5, text="first"))
    Notebook(tmp_path).add(Bookmark(event=5, text="mine"), old)
    assert pairs(Notebook(tmp_path).add(Bookmark(event=5, text="theirs"), old)) == [
        (5, "mine"),
        (5, "theirs"),
    ]
    assert pairs(Notebook(tmp_path).remove(Bookmark(event=5, text="mine"))) == [(5, "theirs")]


def test_keys_from_a_later_version_come_through_a_change(tmp_path):
    page = {"format": 1, "owner": "me", "notes": [{"event": 2, "text": "old", "colour": "red"}]}
    (tmp_path / NOTES_NAME).write_text(json.dumps(page))
    Notebook(tmp_path).add(Bookmark(event=2, text="new"), Bookmark(event=2, text="old"))
    page["notes"][0]["text"] = "new"
    assert json.loads((tmp_path / NOTES_NAME).read_text()) == page


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"format": 1, "notes": [{"event": 3, "te', "damaged"),
        ('{"format": 1, "notes": [{"event": "three"}]}', "damaged"),
        ("[]", "damaged"),
        ("", "damaged"),
        ('{"format": 2, "notes": {}}', "format 2; upgrade"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(tmp_path, content, complaint):
    (tmp_path / NOTES_NAME).write_text(content)
    for attempt in (Notebook(tmp_path).read, lambda: Notebook(tmp_path).add(Bookmark(event=1))):
        with pytest.raises(InputError, match=f"{NOTES_NAME}.*{complaint}"):
            attempt()
    assert (tmp_path / NOTES_NAME).read_text() == content


@pytest.mark.parametrize("kind", ["link", "dangling link", "pipe", "folder"])
def test_nothing_is_read_or_written_through_what_is_not_a_plain_file(tmp_path, kind):
    folder, outside = tmp_path / "session", tmp_path / "outside.json"
    folder.mkdir()
    if kind == "link":
        outside.write_bytes((SAMPLE / NOTES_NAME).read_bytes())
    make = {"pipe": os.mkfifo, "folder": os.mkdir}.get(kind, lambda path: path.symlink_to(outside))
    make(folder / NOTES_NAME)
    for attempt in (Notebook(folder).read, lambda: Notebook(folder).add(Bookmark(event=1))):
        with pytest.raises(InputError, match="a link or not a plain file"):
            attempt()
    assert (
        outside.read_bytes() == (SAMPLE / NOTES_NAME).read_bytes() if kind == "link" else not outside.exists()
    )


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_is_named_and_still_read(tmp_path):
    Notebook(tmp_path).add(Bookmark(event=1))
    tmp_path.chmod(0o500)
    try:
        with pytest.raises(InputError, match="cannot be written: Permission denied; copy the session"):
            Notebook(tmp_path).add(Bookmark(event=2))
        assert pairs(Notebook(tmp_path).read()) == [(1, "")]
    finally:
        tmp_path.chmod(0o700)


def test_a_write_that_fails_midway_leaves_the_old_file_whole(tmp_path, monkeypatch):
    Notebook(tmp_path).add(Bookmark(event=1))

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        Notebook(tmp_path).add(Bookmark(event=2))
    assert pairs(Notebook(tmp_path).read()) == [(1, "")]
    assert [path.name for path in tmp_path.iterdir()] == [NOTES_NAME]

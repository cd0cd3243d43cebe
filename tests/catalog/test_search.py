"""Searching sessions, and the catalogue's copy of their text."""

import contextlib
import shutil
import sqlite3

import pytest

from pairlab.catalog.database import catalog_file, erase_catalog
from pairlab.catalog.library import Library
from pairlab.catalog.listing import read_listing
from pairlab.catalog.query import parse_filter, with_search
from pairlab.catalog.search import NotSearchable, Search
from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.vcs.store import Store
from tests.support.library import append, judged, write_session


def found(folder, pattern, sources="search"):
    matches = Search.of(pattern, sources).matches(read_listing(folder))
    return [(match.event, match.seat, match.source, match.text) for match in matches]


def fitting(root, text):
    return sorted(listing.id for listing in filter(parse_filter(text), Library(root).listings()))


def kinds_kept():
    with contextlib.closing(sqlite3.connect(catalog_file())) as database:
        return [kind for (kind,) in database.execute("SELECT kind FROM readings WHERE kind LIKE 'text:%'")]


@pytest.fixture
def talk(tmp_path):
    return write_session(tmp_path / "talk", chat=["first line\nWe have Separate copies\nlast line", "fine"])


def test_each_part_of_a_session_is_found_once_at_its_event(tmp_path):
    folder = write_session(tmp_path / "one", outcome=None, steps=0)
    append(
        folder,
        ev.Stepped(seat="A", number=1, reasoning="a needle, and a needle", text="and another needle"),
        ev.Acted(seat="A", tool="send_message", args={"text": "needle?"}),
        ev.Sent(seat="A", to=["B"], text="needle?"),
        ev.Acted(seat="B", tool="bash", args={"command": "grep needle"}),
        ev.Result(seat="B", action=5, ok=True, output="hay\n\0needle \udcff\nhay"),
        ev.Acted(seat="B", tool="write", args={"path": "a.py", "content": "needle"}),
        ev.Patched(seat="B", text="+++ b/a.py\n needle in the context\n+needle = 1\n"),
        ev.Advised(text="no needle", audience=("A",)),
        ev.Prompted(seat="A", role="user", text="needle"),
    )
    expected = [
        (2, "A", "reasoning", "a needle, and a needle"),
        (4, "A", "chat", "needle?"),
        (5, "B", "commands", "grep needle"),
        (6, "B", "output", "␀needle \udcff"),
        (8, "B", "diffs", "+needle = 1"),
        (9, "observer", "chat", "no needle"),
    ]
    assert found(folder, "needle") == found(folder, "needle") == expected
    assert found(folder, "needle", "Output, diffs") == expected[3:5]


def test_a_diff_is_what_its_seat_changed_in_that_step(tmp_path):
    folder, work = write_session(tmp_path / "one", outcome=None, steps=0), tmp_path / "work"
    store = Store.create(folder / "objects")
    work.mkdir()

    def tree(text):
        (work / "a.py").write_text(text)
        return store.add_folder(work)

    append(
        folder,
        ev.BaseMoved(tree=tree("old\n")),
        ev.Snapshot(seat="A", tree=tree("old\nmine\n")),
        ev.Snapshot(seat="A", tree=tree("old\nmine\nshared\n"), shared=True),
        ev.Snapshot(seat="B", tree=tree("theirs\n")),
        ev.Snapshot(seat="A", tree=tree("old\nshared\n")),
        ev.Patched(seat="A", text="+mine\n"),
    )
    assert found(folder, "mine|shared|old") == [
        (3, "A", "diffs", "+mine"),
        (5, "B", "diffs", "-old"),
        (6, "A", "diffs", "-mine"),
    ]
    append(folder, ev.Snapshot(seat="A", tree="1" * 40))
    with pytest.raises(NotSearchable):
        found(folder, "mine")
    assert found(folder, "mine", "chat") == []


def test_a_long_line_is_cut_around_its_match(tmp_path):
    folder = write_session(tmp_path / "one", chat=["x" * 500 + "needle" + "y" * 500])
    [match] = Search.of("needle").matches(read_listing(folder))
    assert (match.text[0], match.text[slice(*match.span)], match.text[-1]) == ("…", "needle", "…")
    assert len(match.text) < 210


def test_a_log_is_read_again_only_when_it_changes(talk, monkeypatch):
    assert found(talk, "^We") == [(3, "A", "chat", "We have Separate copies")]
    with monkeypatch.context() as patched:
        patched.delattr("pairlab.catalog.passages.read_events")
        assert len(found(talk, "fine")) == 1
    append(talk, ev.Sent(seat="B", to=["A"], text="fine too"))
    assert len(found(talk, "fine")) == 2


@pytest.mark.parametrize("damage", ["deleted", "overwritten", "row", "locked"])
def test_whatever_befalls_the_catalogue_the_matches_are_the_same(talk, damage):
    before = found(talk, "line")
    with contextlib.closing(sqlite3.connect(catalog_file(), isolation_level=None)) as database:
        match damage:
            case "deleted":
                catalog_file().unlink()
            case "overwritten":
                catalog_file().write_bytes(b"junk" * 4096)
            case "row":
                database.execute("UPDATE readings SET body = substr(body, 2)")
            case "locked":
                database.execute("BEGIN EXCLUSIVE")
        assert found(talk, "line") == before


def test_a_deleted_session_leaves_no_text_behind(talk, monkeypatch):
    listing = read_listing(talk)
    found(talk, "line")
    assert kinds_kept()
    erase_catalog()
    assert not list(catalog_file().parent.iterdir())

    def withdraw_while_it_is_read(passages):
        shutil.rmtree(talk, ignore_errors=True)
        erase_catalog()
        return b"text"

    monkeypatch.setattr("pairlab.catalog.passages._pack", withdraw_while_it_is_read)
    Search.of("line").matches(listing)
    assert not kinds_kept()


def test_listing_a_folder_drops_the_text_of_sessions_that_are_gone(talk, tmp_path):
    assert fitting(tmp_path, "chat:line") == ["talk"]
    shutil.rmtree(talk)
    assert (fitting(tmp_path, "chat:line"), kinds_kept()) == ([], [])


def test_nothing_tells_a_person_what_is_in_a_session_that_they_still_play(tmp_path):
    folder = write_session(tmp_path / "open", seats=("human", "vendor/big"), outcome=None, chat=["secret"])
    with pytest.raises(NotSearchable, match="still plays"):
        found(folder, "secret")
    for text in ("chat:secret", "-chat:secret", "chat:other", "not:chat:other"):
        assert fitting(tmp_path, text) == []
    append(folder, judged("pass"))
    assert fitting(tmp_path, "chat:secret") == ["open"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chat:Separate", ["talk"]),
        ("chat:separate", []),
        ('CHAT:"(?i)have separate"', ["talk"]),
        (r"search:\bSeparate\s\S", ["talk"]),
        ("output,chat:fine task:SHOP", ["talk"]),
        ("output:fine", []),
        ("-chat:fine", ["quiet"]),
        ("chat:", ["quiet", "talk"]),
    ],
)
def test_a_search_is_a_filter_term(talk, tmp_path, text, expected):
    write_session(tmp_path / "quiet")
    assert fitting(tmp_path, text) == expected


def test_a_new_search_takes_the_place_of_the_filters_own(talk, tmp_path):
    text = with_search("shop chat:old", r"don't|We \w+")
    assert "old" not in text
    assert fitting(tmp_path, text) == ["talk"]
    assert (with_search(text, "chat:new"), with_search(text, "")) == ("shop chat:new", "shop")


@pytest.mark.parametrize(
    ("pattern", "sources", "cause"),
    [
        ("a(", "chat", "not a regular expression"),
        ("(?au)a", "chat", "not a regular expression"),
        ("", "chat", "empty"),
        ("((a{999}){999}){999}", "chat", "too large"),
        ("(?ix)( (a{999}) { 99 } ) # again\n {9}", "chat", "too large"),
        pytest.param("a" * 10_001, "chat", "at most 10,000 characters", id="long"),
        ("\bsorry", "chat", "holds a backspace"),
        ("a", "chats", "did you mean chat"),
        ("a", "", "use one of: chat, reasoning"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(pattern, sources, cause):
    with pytest.raises(InputError, match=cause):
        Search.of(pattern, sources)


def test_a_search_that_runs_away_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("pairlab.catalog.search.MOST_SECONDS", 0.05)
    folder = write_session(tmp_path / "one", chat=["a" * 80 + "!"])
    with pytest.raises(InputError, match="ran away on one event of one"):
        found(folder, "(a|aa)+$")

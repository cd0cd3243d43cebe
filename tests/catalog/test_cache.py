"""The catalogue caches any kind of reading, survives damage and other users, and can be erased."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pairlab.catalog import database
from pairlab.catalog.cache import ReadingCache
from pairlab.catalog.database import catalog_file, erase_catalog
from pairlab.catalog.find import sessions_under, stamp_of
from pairlab.catalog.library import Library
from pairlab.data import Data
from pairlab.diagnosis.cache import Digests
from pairlab.errors import HarnessError
from pairlab.launch.clean import clean
from pairlab.reports import load_corpus
from pairlab.study.delete_session import erase_cached
from tests.support.library import write_session

SECRET = "PLANTED-WORDS"


class Note(Data):
    text: str


def notes(root, kind="note", sources=()):
    return ReadingCache(kind, Note, root, sources=sources)


def session(folder):
    folder.mkdir(parents=True)
    (folder / "events.jsonl").write_text("")
    return str(folder)


def store(cache, folder, text):
    cache.put(folder, stamp_of(folder), Note(text=text))
    cache.save()


def text_in(cache, folder):
    note = cache.get(folder, stamp_of(folder))
    return note and note.text


def cached_bytes():
    return b"".join(path.read_bytes() for path in catalog_file().parent.rglob("*") if path.is_file())


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve() / "root"


def test_kinds_are_kept_apart_and_shared_between_roots(root):
    folder = session(root / "run" / "one")
    store(notes(root), folder, "first")
    store(notes(root, "other"), folder, "second")
    for other_root in (root, root / "run", root / "run" / "one", root.with_name("linking")):
        assert text_in(notes(other_root), folder) == "first"
        assert text_in(notes(other_root, "other"), folder) == "second"
    assert text_in(notes(root, "third"), folder) is None


def test_a_change_to_any_file_of_the_session_or_to_the_code_is_noticed(root, tmp_path):
    folder, code = session(root / "one"), tmp_path / "code.py"
    code.write_text("")
    side_file = root / "one" / "verdicts.json"
    for changed in (root / "one" / "events.jsonl", side_file, side_file, code):
        store(notes(root, sources=[code]), folder, "old")
        assert text_in(notes(root, sources=[code]), folder) == "old"
        with changed.open("a") as file:
            file.write("\n")
        assert text_in(notes(root, sources=[code]), folder) is None


def test_paths_and_text_that_are_not_utf8_are_cached(root):
    folder = session(root / os.fsdecode(b"caf\xe9 '%_"))
    store(notes(root), folder, "\udce9 \U0001f600 \0")
    assert text_in(notes(root), folder) == "\udce9 \U0001f600 \0"


def test_a_reading_that_is_not_persisted_stays_in_memory(root):
    folder, cache = session(root / "one"), notes(root)
    cache.put(folder, stamp_of(folder), Note(text="brief"), persist=False)
    cache.save()
    assert text_in(cache, folder) == "brief"
    assert not catalog_file().exists()


def test_pruning_drops_every_kind_of_a_deleted_session_and_nothing_else(root):
    deleted, hidden = session(root / "deleted"), session(root / ".hidden")
    for kind in ("note", "other"):
        store(notes(root, kind), deleted, SECRET * 1000)
        store(notes(root, kind), hidden, "kept")
    shutil.rmtree(deleted)
    assert sessions_under(root) == {}
    cache = notes(root)
    cache.prune(sessions_under(root))
    cache.save()
    assert SECRET.encode() not in cached_bytes()
    assert text_in(notes(root), hidden) == "kept"


def test_random_damage_never_gives_an_error_or_a_wrong_reading(root):
    folders, cache = [session(root / str(number)) for number in range(30)], notes(root)
    for folder in folders:
        store(cache, folder, folder * 3)
    intact, chance = catalog_file().read_bytes(), random.Random(0)
    for _ in range(150):
        damaged = bytearray(intact)
        for _ in range(chance.choice([1, 10, 100])):
            damaged[chance.randrange(chance.choice([120, len(intact)]))] = chance.randrange(256)
        catalog_file().write_bytes(damaged)
        cache = notes(root)
        assert all(text_in(cache, folder) in (None, folder * 3) for folder in folders)
        cache.prune(folders)
        store(cache, folders[0], folders[0] * 3)


def test_a_read_only_catalogue_is_still_read(root, monkeypatch):
    old, new = session(root / "old"), session(root / "new")
    store(notes(root), old, "old")
    # File permissions would not stop root, so SQLite is told to do what it does when they stop it.
    connect = sqlite3.connect
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda file, *_, **options: connect(f"file:{file}?mode=ro", uri=True, **options),
    )
    store(notes(root), new, "new")
    assert (text_in(notes(root), old), text_in(notes(root), new)) == ("old", None)


def test_a_header_that_forbids_writing_is_damage(root):
    folder = session(root / "one")
    store(notes(root), folder, "old")
    intact, write_version = catalog_file().read_bytes(), 18
    catalog_file().write_bytes(intact[:write_version] + b"\xff" + intact[write_version + 1 :])
    store(notes(root), folder, "new")
    assert text_in(notes(root), folder) == "new"


def test_a_folder_in_place_of_the_file_stops_nothing(root):
    folder, cache = session(root / "one"), notes(root)
    catalog_file().mkdir(parents=True)
    store(cache, folder, "text")
    assert (text_in(cache, folder), text_in(notes(root), folder)) == ("text", None)
    erase_catalog()
    assert not catalog_file().exists()


def test_a_locked_catalogue_is_skipped_but_not_deleted_and_erasing_it_says_so(root, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_SECONDS", 0.01)
    folder = session(root / "one")
    store(notes(root), folder, "old")
    with contextlib.closing(sqlite3.connect(catalog_file())) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert text_in(notes(root), folder) is None
        store(notes(root), folder, "new")
        with pytest.raises(HarnessError, match="another pairlab is using"):
            erase_catalog()
    assert text_in(notes(root), folder) == "old"


WRITER = """
import sys
from pairlab.catalog.database import Row, write_rows
for folder in sys.argv[2:]:
    write_rows(sys.argv[1], {folder: Row(b"", b"{}")}, ())
"""


@pytest.mark.slow
def test_processes_and_threads_that_write_at_once_lose_nothing(root):
    folders, shared = [session(root / str(number)) for number in range(40)], notes(root)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, kind, *folders]) for kind in "abc"]
    with ThreadPoolExecutor(4) as pool:
        while any(writer.poll() is None for writer in writers):
            list(pool.map(lambda folder: store(shared, folder, folder), folders))
            assert list(pool.map(lambda folder: text_in(notes(root), folder), folders)) == folders
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert all(database.read_rows(kind, str(root)).keys() == set(folders) for kind in "abc")


def test_erasing_leaves_nothing_of_a_deleted_session_in_any_kind_of_reading(root):
    write_session(root / "leaver", task=SECRET)
    write_session(root / "stayer")
    Library(root).listings()
    load_corpus([root])
    digests = Digests(root)
    assert digests.read(str(root / "leaver")).problem is None
    digests.save()
    with contextlib.closing(sqlite3.connect(catalog_file())) as connection:
        kinds = connection.execute("SELECT DISTINCT kind FROM readings ORDER BY kind").fetchall()
    assert kinds == [("diagnosis",), ("facts",), ("listing",)]
    shutil.rmtree(root / "leaver")
    erase_cached()
    assert [listing.id for listing in Library(root).listings()] == ["stayer"]
    assert SECRET.encode() not in cached_bytes() and b"leaver" not in cached_bytes()


KILLED_WRITER = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA secure_delete = OFF; BEGIN; UPDATE readings SET body = '';" + sys.argv[2])
os._exit(0)
"""


@pytest.mark.parametrize("place", ["free pages", "journal", "damaged file", "earlier version"])
def test_erasing_reaches_text_that_no_row_holds(root, place):
    store(notes(root), session(root / "one"), SECRET * 2000)
    holder = catalog_file()
    if place == "damaged file":
        holder.write_bytes(b"damage" + holder.read_bytes())
    elif place == "earlier version":
        holder = holder.with_name("0123456789abcdef.index")
        holder.write_text(SECRET)
    else:
        ending = "COMMIT" if place == "free pages" else ""
        subprocess.run([sys.executable, "-c", KILLED_WRITER, holder, ending], check=True)
        holder = holder if ending else holder.with_name(f"{holder.name}-journal")
    assert SECRET.encode() in holder.read_bytes()
    erase_catalog()
    assert list(catalog_file().parent.iterdir()) == []


def test_a_reader_that_saves_late_does_not_put_an_erased_session_back(root):
    leaver, stayer, cache = session(root / "leaver"), session(root / "stayer"), notes(root)
    cache.put(leaver, stamp_of(leaver), Note(text=SECRET))
    shutil.rmtree(leaver)
    erase_catalog()
    store(cache, stayer, "kept")
    assert text_in(notes(root), stayer) == "kept"
    assert SECRET.encode() not in cached_bytes() and b"leaver" not in cached_bytes()


async def test_clean_frees_the_catalogue_and_an_open_cache_carries_on(root):
    first, second, cache = session(root / "first"), session(root / "second"), notes(root)
    store(cache, first, "first")
    size = catalog_file().stat().st_size
    assert ("library", 1, size) in [(freed.name, freed.count, freed.bytes) for freed in await clean()]
    assert not catalog_file().exists()
    store(cache, second, "second")
    assert (text_in(notes(root), first), text_in(notes(root), second)) == (None, "second")

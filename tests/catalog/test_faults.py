"""Whatever befalls the catalogue costs only time. PAIRLAB_TEST_SESSIONS=200 is the full number of faults."""

import contextlib
import itertools
import json
import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import pairlab
from pairlab.catalog import database
from pairlab.catalog.database import catalog_file
from pairlab.catalog.library import Library
from pairlab.catalog.search import Search
from tests.support.faults import may_mount, small_disk
from tests.support.library import write_session

ROOT = Path(__file__).parents[2]
EACH = max(1, int(os.environ.get("PAIRLAB_TEST_SESSIONS", "8")) // 8)
SEED = os.environ.get("PAIRLAB_TEST_SEED", "1")
PAGE = 4096
STATEMENTS = 50
"""Fewer than one call of `answers` runs."""

pytestmark = [pytest.mark.slow, pytest.mark.timeout(240 * EACH)]


def answers(root):
    listings = sorted(Library(root).listings(), key=lambda listing: listing.folder)
    matches = [Search.of("word 7|area").matches(listing) for listing in listings]
    report = pairlab.report(root, searches={"talk": "chat:word 7"}).data
    return json.loads(json.dumps([[listing.as_json() for listing in listings], matches, report]))


class Shelf:
    """Saved sessions, of which one changes before each fault, so that an old row would be a wrong answer."""

    def __init__(self, root):
        self.root, self._outcome, self._truths = root, "pass", {}
        shutil.copytree(ROOT / "tests/samples/session-1", root / "real")
        for number in range(4):
            chat = [f"word {line} {random.Random(line).randbytes(40).hex()}" for line in range(number * 40)]
            write_session(root / f"talk-{number}", task=f"task-{number}", chat=chat)
        self.change()
        answers(root)

    def change(self):
        self._outcome = "conflict" if self._outcome == "pass" else "pass"
        shutil.rmtree(self.root / "changing", ignore_errors=True)
        write_session(self.root / "changing", outcome=self._outcome, chat=[f"word 7 {self._outcome}"])
        if self._outcome not in self._truths:
            with mock.patch.object(database, "_run_or_rebuild"):
                self._truths[self._outcome] = answers(self.root)
        self.truth, self._files = self._truths[self._outcome], sorted(self.root.rglob("*"))

    def check_recovery(self, fault):
        """The next pass is right, leaves only the catalogue, and fills it again."""
        assert answers(self.root) == self.truth
        assert list(catalog_file().parent.iterdir()) == [catalog_file()]
        assert sorted(self.root.rglob("*")) == self._files
        if fault == "damage_page":
            return  # A damaged index can hide a row with no error, and that session is then read each time.
        Library(self.root).listings()
        with mock.patch("pairlab.catalog.library.read_listing", side_effect=AssertionError("not cached")):
            Library(self.root).listings()

    def faults(self, name):
        for number in range(EACH):
            self.change()
            yield random.Random(f"{SEED} {name} {number}")
            self.check_recovery(name)


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path.resolve() / "root")


@contextlib.contextmanager
def before_statement(number, strike, counts=lambda statement: True):
    """Strikes while a connection is open. It keeps no pages in memory, so a write reaches the file early."""
    connect, counter, struck = sqlite3.connect, itertools.count(), []

    def trace(statement):
        if counts(statement) and next(counter) == number:
            struck.append(strike())

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        with contextlib.suppress(sqlite3.Error, UnicodeDecodeError):
            connection.execute("PRAGMA cache_size = 1")
        connection.set_trace_callback(trace)
        return connection

    with mock.patch.object(sqlite3, "connect", traced):
        yield
    assert struck, "SQLite hides an error in its callback"


def delete(chance):
    if chance.random() < 0.5:
        catalog_file().unlink()
    else:
        shutil.rmtree(catalog_file().parent)


def truncate(chance):
    size = chance.randrange(catalog_file().stat().st_size)
    os.truncate(catalog_file(), chance.choice([size, size - size % PAGE, size % 100]))


def overwrite(chance):
    match chance.choice(["file", "header", "journal"]):
        case "file":
            catalog_file().write_bytes(chance.randbytes(chance.randrange(1, 20 * PAGE)))
        case "header":
            scribble(chance.randrange(16, 24), chance.randbytes(chance.randrange(1, 4)))
        case "journal":
            Path(f"{catalog_file()}-journal").write_bytes(chance.randbytes(chance.randrange(3 * PAGE)))


def damage_page(chance):
    page = chance.randrange(1, catalog_file().stat().st_size // PAGE) * PAGE
    start, size = chance.choice([(0, PAGE), (chance.randrange(24), 2), (chance.randrange(PAGE - 64), 64)])
    scribble(page + start, chance.choice([bytes(size), chance.randbytes(size)]))


def scribble(place, content):
    with catalog_file().open("r+b") as file:
        file.seek(place)
        file.write(content)


def damage_row(chance):
    column = chance.choice(["folder", "kind", "checksum", "body"])
    of_another = f"(SELECT {column} FROM readings ORDER BY checksum LIMIT 1 OFFSET {chance.randrange(20)})"
    value = chance.choice(["7", "''", "x'ff00'", f"substr({column}, 2)", "'{}'", of_another])
    with contextlib.closing(sqlite3.connect(catalog_file(), isolation_level=None)) as connection:
        rows = f"rowid % 3 = {chance.randrange(3)}"
        connection.execute(f"UPDATE OR REPLACE readings SET {column} = {value} WHERE {rows}")


@pytest.mark.parametrize("strike", [delete, truncate, overwrite, damage_page, damage_row])
def test_damage_before_or_during_use(shelf, strike):
    for chance in shelf.faults(strike.__name__):
        # A row is changed through SQLite, which would wait for the pass that it interrupts.
        if strike is damage_row or chance.random() < 0.5:
            strike(chance)
            assert answers(shelf.root) == shelf.truth
        else:
            with before_statement(chance.randrange(STATEMENTS), lambda chance=chance: strike(chance)):
                assert answers(shelf.root) == shelf.truth


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_disk_that_takes_no_more(shelf, fault):
    disk = catalog_file().parent
    if not may_mount(disk):
        pytest.skip("a disk of its own needs the right to mount")
    with small_disk(disk):
        for chance in shelf.faults(fault):
            if chance.random() < 0.3:
                catalog_file().unlink(missing_ok=True)
            room = os.statvfs(disk)
            free = room.f_bavail * room.f_frsize
            used = room.f_blocks * room.f_frsize - free
            limit = "ro" if fault == "read-only" else f"size={max(PAGE, used + chance.randrange(6) * PAGE)}"
            subprocess.run(["mount", "-o", f"remount,{limit}", disk], check=True)
            assert answers(shelf.root) == shelf.truth
            subprocess.run(["mount", "-o", f"remount,rw,size={used + free}", disk], check=True)


def answer_or_die(root, writes):
    def is_write(statement):
        return statement.startswith(("INSERT", "COMMIT"))

    if writes is None:
        (root.parent / f"answers-{os.getpid()}").write_text(json.dumps(answers(root)))
        return
    with before_statement(writes, lambda: os.kill(os.getpid(), signal.SIGKILL), is_write):
        while True:
            os.utime(root / "talk-3/events.jsonl")
            answers(root)


def crowd(root, first, second):
    """Two readers, and two that are killed after so many writes. Forks, so that pairlab is loaded once."""
    import pairlab.reports.build  # noqa: F401

    forking = multiprocessing.get_context("fork")
    fates = (None, int(first), None, int(second))
    processes = [forking.Process(target=answer_or_die, args=(Path(root), writes)) for writes in fates]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, -signal.SIGKILL] * 2


def test_several_processes_of_which_some_are_killed_as_they_write(shelf):
    for chance in shelf.faults("crowd"):
        if chance.random() < 0.5:
            catalog_file().unlink()
        program = "import sys; from tests.catalog.test_faults import crowd; crowd(*sys.argv[1:])"
        writes = [str(chance.randrange(1, 10)) for _ in range(2)]
        subprocess.run([sys.executable, "-c", program, shelf.root, *writes], cwd=ROOT, check=True)
        files = list(shelf.root.parent.glob("answers-*"))
        assert [json.loads(file.read_text()) for file in files] == [shelf.truth] * 2
        for file in files:
            file.unlink()

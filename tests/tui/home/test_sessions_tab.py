"""The Sessions tab, and the loop that carries out its errands."""

import contextlib
import shutil
import subprocess

import pytest
import typer

from pairlab.errors import InputError
from pairlab.record.log import LogWriter
from pairlab_tui.cli import home as home_command
from pairlab_tui.screens.home import sessions
from pairlab_tui.screens.results import OpenSession
from tests.support.library import IMPORTED, append, fork, judged, write_session
from tests.support.machine import eventually, require_program
from tests.support.sessions import PAIRLAB
from tests.tui.home.visiting import SMALL, WIDE, at_home, remembering


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(sessions, "REST_SECONDS", 0.02)


def browsing(root, size=WIDE):
    return at_home(remembering(root, tab="sessions"), size)


def row(visitor, word):
    return next(line for line in visitor.text("sessions-main").split("\n") if word in line)


def order(visitor):
    return [listing.id for listing in visitor.screen.tab.shown]


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_each_kind_of_session_is_marked(tmp_path, size):
    write_session(tmp_path / "a", task="game", seats=("vendor/a-very-long-name", "bot:breaks-promises"))
    write_session(tmp_path / "b", task="bench/pallets_click/2068", cost=None, imported=IMPORTED)
    fork(tmp_path / "c", "a")
    (write_session(tmp_path / "broken") / "events.jsonl").write_text("junk\n")
    async with browsing(tmp_path, size) as visitor:
        await visitor.sees("4 sessions")
        assert all(word in row(visitor, "game") for word in ("✓ passed", "scripted", "$0.50"))
        assert all(word in row(visitor, "click/2068") for word in ("1+2", "imp", "unknown"))
        assert "interrupted" in row(visitor, "fork")
        assert "unreadable" in row(visitor, "broken")
        await visitor.press("end", "enter")
        await visitor.sees("damaged", pane="home-bar")


async def test_a_long_name_gives_way_to_the_features(tmp_path):
    name, seats = "a-task-with-a-name-too-long-for-any-column", ("vendor/big", "bot:careful")
    write_session(tmp_path / "a", task=name, seats=seats, imported=IMPORTED)
    async with browsing(tmp_path, SMALL) as visitor:
        await visitor.sees("1 session")
        assert "… 1+2 imp.  1 of 2 scripted" in row(visitor, "a-task")


@pytest.mark.slow
async def test_the_list_keeps_up_and_the_cursor_keeps_its_session(tmp_path):
    folder = write_session(tmp_path / "live", outcome=None)
    async with browsing(tmp_path) as visitor:
        with contextlib.closing(LogWriter(folder)):
            await visitor.sees("● running", "enter watch")
        await visitor.sees("! interrupted", "r resume")
        await visitor.press("home")
        append(folder, judged("conflict"))
        newer = write_session(tmp_path / "newer", at="2025-09-09T00:00:00+00:00")
        await visitor.sees("✗ conflict", "2 sessions", "2/2")
        shutil.rmtree(newer)
        await visitor.sees("1 session ")


@pytest.mark.parametrize(
    ("outcome", "key", "how"),
    [("pass", "enter", "replay"), (None, "enter", "watch"), (None, "r", "resume"), ("error", "r", "resume")],
)
async def test_keys_open_the_selected_session(tmp_path, outcome, key, how):
    folder = write_session(tmp_path / "one", outcome=outcome)
    with contextlib.closing(LogWriter(folder)) if how == "watch" else contextlib.nullcontext():
        async with browsing(tmp_path) as visitor:
            await visitor.sees("1 session")
            await visitor.press(key)
            assert await visitor.result() == OpenSession(how, folder)


@pytest.mark.slow
async def test_sorting_and_filtering_last_until_the_next_visit(tmp_path):
    write_session(tmp_path / "cheap", task="quiz", cost=0.1, at="2025-05-01T00:00:00+00:00")
    write_session(tmp_path / "dear", task="quiz", cost=2, outcome="conflict")
    write_session(tmp_path / "other", cost=1, at="2025-04-01T00:00:00+00:00")
    memory = remembering(tmp_path)
    async with at_home(memory) as visitor:
        await visitor.press("tab")
        await visitor.sees("3 sessions")
        assert order(visitor) == ["cheap", "other", "dear"]
        await visitor.click("Cost ")
        assert order(visitor) == ["dear", "other", "cheap"]
        await visitor.press("S", "slash", "q")
        await visitor.sees("2 of 3")
        await visitor.press("escape")
        await visitor.sees("3 sessions")
        await visitor.press("slash")
        await visitor.answer("since:[/]")
        await visitor.sees("'[/]' is not a date")
        await visitor.answer("task:quiz")
        await visitor.press("o")
        await visitor.sees("No session matches")
        await visitor.press("o", "o")
        assert order(visitor) == ["cheap"]
    async with at_home(memory) as visitor:
        await visitor.sees("task:quiz outcome:pass", "1 of 3", "Cost ▴")
        await visitor.press("escape")
        assert order(visitor) == ["cheap", "other", "dear"]


async def test_the_preview_shows_a_sessions_words_as_text(tmp_path):
    words = "[/] a[i] \x1b[2J"
    folder = write_session(tmp_path / "one", task=words, seats=(words, "human"), chat=[f"Hello {words}"])
    async with browsing(tmp_path, SMALL) as visitor:
        await visitor.sees("1 session")
        await visitor.press("right")
        await visitor.sees("Title 1 of [/] a[i] ␛[2J")
        await visitor.press("end", "y")
        await visitor.sees("Hello [/] a[i] ␛[2J")
        assert "\x1b" not in visitor.text()
        assert visitor.app.clipboard == str(folder)
        await visitor.press("r")
        await visitor.sees("Only a session that was interrupted")


async def test_a_path_that_is_not_utf_8_can_be_copied(tmp_path):
    async with at_home(remembering(tmp_path, tab="sessions")) as visitor:
        visitor.screen.tab.copy("caf\udce9")
        assert visitor.app.clipboard == "caf?"


@pytest.mark.parametrize(
    ("failure", "told"), [(InputError("its task is gone"), "its task is gone"), (typer.Exit(1), "failed")]
)
def test_an_errand_that_fails_is_told_on_the_next_home_screen(tmp_path, monkeypatch, failure, told):
    memory, banners = remembering(), []
    errands = [None, OpenSession("resume", write_session(tmp_path / "one", outcome=None))]

    async def visit(app):
        banners.append(memory.banner.text)
        return errands.pop()

    def carry_on(*_, **__):
        raise failure

    monkeypatch.setattr(home_command.PairlabApp, "run_async", visit)
    monkeypatch.setattr(home_command.host, "carry_on", carry_on)
    with pytest.raises(typer.Exit) as stop:
        home_command.stay_home(memory)
    assert stop.value.exit_code == 0
    assert told in banners[1]


@pytest.mark.slow
def test_in_a_real_terminal_a_run_that_is_left_comes_home_and_resumes(tmp_path, monkeypatch):
    require_program("tmux")
    monkeypatch.setenv("PAIRLAB_SANDBOX", "none")

    def tmux(*arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "tmux", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def when(words, *keys):
        eventually(lambda: words in tmux("capture-pane", "-p"))
        tmux("send-keys", *keys)

    tmux("new-session", "-d", "-x", "80", "-y", "24", *PAIRLAB)
    try:
        when("Watch the demo", "d")
        when("LIVE", "q")
        when("Leave for now", "l")
        when("resume it under Sessions", "2", "/", "quiz", "Enter")
        when("No session matches", "Escape")
        when("r resume", "r")
        when("LIVE", "q")
        when("Leave for now", "l")
        when("1 session", "q")
        eventually(lambda: not tmux("list-sessions"))
    finally:
        tmux("kill-server")

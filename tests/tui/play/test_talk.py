"""The chat and the shell on the play screen, and what calls back a person who is away."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from pairlab.record import events as ev
from pairlab.session.commands import SendMessage
from pairlab_tui.screens.play.presence import Presence
from pairlab_tui.widgets.text_draft import TextDraft
from tests.support.sessions import WAIT, tell
from tests.tui.play.seated import SMALL, STAY, WIDE, seated

HOSTILE = "[/] a[i] [@click=app.quit]x \x1b]2;owned\x07\x1b[2J"


@pytest.mark.slow
async def test_a_message_takes_no_focus_and_is_unread_until_it_has_been_shown(task):
    async with seated(task, [tell("May I take one()?"), WAIT, STAY], size=SMALL) as person:
        await person.open()
        await person.sees("B: May I take one()?", "Chat  1", "B scripted · waiting")
        person.type("x")
        await person.until(lambda: person.read().startswith("x"))
        assert person.me.unread

        person.press("f2")
        person.type("Yes")
        await person.until(lambda: not person.me.unread)
        person.press("f2", "ctrl+l")
        person.go("q")
        person.paste("first\rsecond")
        person.press("ctrl+j", "z", "enter")
        await person.sees("✓ read")
        assert person.saved.of(ev.Sent, "A")[0].text == "Yes shapes.py:1\nxdef one():\nfirst\nsecond\nz"


@pytest.mark.slow
async def test_a_backlog_is_read_only_as_far_as_it_has_been_scrolled(task):
    long = "\n".join(f"row {number}" for number in range(30))
    async with seated(task, [tell(f"opening\n{long}"), tell("closing"), STAY], size=SMALL) as person:
        await person.sees("Chat  2")
        person.press("f2")
        await person.sees("opening", "↓ more")
        await person.until(lambda: len(person.me.unread) < 2)
        await person.settles()
        assert len(person.me.unread) == 1
        person.press("pagedown", "pagedown")
        await person.sees("row 29", "closing")
        await person.until(lambda: not person.me.unread)


async def test_a_person_who_is_away_is_called_and_reads_nothing(task, monkeypatch):
    written = []
    monkeypatch.setattr(Presence, "_write", lambda _, codes: written.append(codes))
    async with seated(task, [WAIT, tell(HOSTILE), STAY]) as person:
        person.app.post_message(events.AppBlur())
        await person.until(lambda: not person.app.app_focus)
        await person.hosted.connect("A").send(SendMessage(text="Back soon."))
        await person.sees("[/] a[i] [@click=app.quit]x")
        await person.settles()
        assert written == ["\a", "\x1b[22;2t\x1b]2;pairlab: 1 new message\x1b\\"]
        assert person.me.unread
        assert "\x1b" not in person.text()

        person.app.post_message(events.AppFocus())
        await person.until(lambda: not person.me.unread)
        assert written[-1].endswith("\x1b[23;2t")


async def test_a_message_that_is_refused_stays_in_the_draft(task):
    async with seated(task, [STAY]) as person:
        person.press("f2")
        person.paste("word " * 5000)
        person.press("enter")
        await person.sees("your draft is kept")
        assert len(person.screen.controls.chat.draft.text) == 25_000


@given(st.text(max_size=60), st.integers(4, 20), st.integers(0, 60))
def test_a_draft_always_fits_and_shows_its_cursor_and_no_control(text, width, cursor):
    draft = TextDraft(text)
    draft.cursor = min(cursor, len(text))
    rows = draft.draw(width + 4, 3, "cursor")
    assert all(row.cell_len <= width + 4 and "\x1b" not in row.plain for row in rows)
    assert sum(span.style == "cursor" for row in rows for span in row.spans) == 1


@pytest.mark.slow
async def test_submitting_leads_to_unread_messages_that_lie_below_the_chats_view(task):
    long = "\n".join(f"row {number}" for number in range(60))
    async with seated(task, [tell(f"opening\n{long}"), tell("closing"), STAY], size=SMALL) as person:
        await person.sees("Chat  2")
        person.press("f2")
        await person.sees("opening", "pgdn new messages")
        await person.until(lambda: len(person.me.unread) == 1)
        person.go("u")
        await person.sees("1 unread message would call you straight back")
        person.press("c")
        await person.sees("closing")
        await person.until(lambda: not person.me.unread)


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL, WIDE])
async def test_a_full_screen_program_starts_only_once_the_shell_has_its_full_size(task, size, monkeypatch):
    monkeypatch.setattr("pairlab_tui.screens.play.shell._SECONDS_TO_ZOOM", 600)
    async with seated(task, [STAY], size=size) as person:
        await person.screen.controls._full_shell("stty size > size.txt")
        await person.until(lambda: person.read("size.txt"))
        assert person.read("size.txt").split()[1] == str(size[0] - 4)

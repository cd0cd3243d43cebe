"""Markup, escape codes and NUL from an agent are shown harmlessly in a replay too."""

import pytest

from pairlab.record import events as ev
from pairlab.record.notes import Bookmark, Notebook
from tests.tui.replaying import replaying
from tests.tui.staging import SMALL, WIDE
from tests.tui.test_outside_text import AWKWARD, MARKUP, awkward_session, check


def session_in(folder):
    session = awkward_session(folder)
    for role in ("system", "user"):
        session.emit(ev.Prompted(seat="A", role=role, text=AWKWARD, audience=("A",)))
    session.step("A", AWKWARD, text=AWKWARD, extra={MARKUP: AWKWARD}, usage=ev.Usage())
    session.last_step = len(session.events)
    session.emit(
        ev.Forked(id="", at="", parent=AWKWARD, parent_event=1, settings=session.settings, replaced=("A",))
    )
    session.judge("error", reason=AWKWARD)
    Notebook(folder).add(Bookmark(event=session.last_step, text=f"{MARKUP}\x1b[2J\0\u202e"))
    return session


@pytest.mark.parametrize("size", [WIDE, SMALL])
@pytest.mark.slow
async def test_every_event_shows_awkward_text_harmlessly(tmp_path, size):
    session = session_in(tmp_path)
    async with replaying(session, size) as viewer:
        for event in session.events:
            viewer.screen.jump(event.seq)
            check(viewer)
        await viewer.settles()
        check(viewer)
        await viewer.sees("[/x]a[i]")


@pytest.mark.slow
async def test_every_sheet_and_prompt_shows_awkward_text_harmlessly(tmp_path):
    session = session_in(tmp_path)
    async with replaying(session, SMALL, at=session.last_step) as viewer:
        for keys in (["enter", "v", "v", "v"], ["m", "v"], ["r", "v"], ["B"], ["a"], ["f"]):
            for key in keys:
                await viewer.press(key)
                await viewer.settles()
                await viewer.sees("[/x]a[i]")
                check(viewer)
            await viewer.press("escape")
        await viewer.answer("slash", MARKUP)
        await viewer.sees(" of ", MARKUP)
        for _ in range(4):
            await viewer.press("N")
            check(viewer)

"""Moving about the watch screen, steering the run, and leaving."""

import pytest
from textual import events

from pairlab.config import Config
from pairlab.errors import HarnessError, InputError
from pairlab.record import events as ev
from pairlab.session.commands import Pause, Stop, Unpause
from pairlab_tui.app import check_config
from tests.tui.staging import SMALL, StagedSession, watching


@pytest.fixture
def session(tmp_path):
    return StagedSession(tmp_path)


def chatter(session, numbers):
    for number in numbers:
        session.say("A", f"note {number}.")


async def test_scrolling_back_keeps_its_place_until_end(session):
    chatter(session, range(60))
    async with watching(session) as viewer:
        await viewer.sees("note 59.")
        await viewer.press("pageup")
        place = viewer.text("team-chat").split("\n")[1:-1]
        chatter(session, range(60, 90))
        await viewer.sees("90 messages", "↓ more", pane="team-chat")
        assert [row[:-1] for row in viewer.text("team-chat").split("\n")[1:-1]] == [row[:-1] for row in place]
        await viewer.press("home")
        await viewer.sees("note 0.")
        await viewer.press("end")
        await viewer.sees("note 89.")


async def test_a_scrolled_editor_stays_in_its_file_until_end(session):
    session.view("A", "store.py", 50)
    async with watching(session) as viewer:
        await viewer.sees("▸ 50", pane="A-file")
        await viewer.press("1", "up")
        session.write("A", "new.py", "fresh = 1\n")
        await viewer.sees("write new.py", pane="A-steps")
        await viewer.settles()
        assert "▸ 50" in viewer.text("A-file")
        await viewer.press("end")
        await viewer.sees("fresh = 1", pane="A-file")


async def test_freezing_holds_the_view_and_the_verdict_but_not_the_run(session):
    async with watching(session) as viewer:
        await viewer.press("space")
        session.say("A", "while frozen")
        session.judge()
        await viewer.sees("FROZEN", "The run has ended: 2 new events")
        assert "while frozen" not in viewer.text()
        assert session.commands == []
        await viewer.press("end")
        await viewer.sees("Verdict", "PASSED")


async def test_zoom_fills_the_screen_with_the_focused_pane(session):
    session.collide()
    async with watching(session) as viewer:
        await viewer.press("3", "v", "z")
        await viewer.until(lambda: viewer.screen.query_one("#B-diff").size.width == 160)
        assert "from_b" in viewer.text() and "from_a" not in viewer.text()
        await viewer.press("escape")
        await viewer.sees("from_a", "from_b")
        assert viewer.screen.focused.id == "B-diff"


async def test_a_small_screen_reaches_every_view_by_its_tabs(session):
    session.collide()
    session.say("A", "hello")
    async with watching(session, SMALL) as viewer:
        await viewer.sees("edit store.py", "hello", pane="team-all")
        await viewer.press("v")
        await viewer.sees("A → B", pane="team-chat")
        await viewer.press("3")
        await viewer.sees("from_b", pane="B-file")
        await viewer.press("v")
        await viewer.sees("from_b", pane="B-diff")
        await viewer.press("v")
        await viewer.sees("Spec of B.")
        await viewer.press("tab", "tab")
        await viewer.sees("from_a", pane="A-file")


async def test_keys_typed_ahead_reach_the_pane_that_they_were_meant_for(session):
    session.bash("B", "echo first")
    session.bash("B", "echo second")
    async with watching(session, SMALL) as viewer:
        await viewer.sees("echo second")
        for key in ("3", "tab", "up", "up", "enter"):
            viewer.app.post_message(events.Key(key, None))
        await viewer.sees("command  echo first", pane="sheet")


@pytest.mark.slow
async def test_resizing_keeps_the_focused_pane_in_view(session):
    session.collide()
    async with watching(session) as viewer:
        await viewer.press("3", "tab")
        for size in (SMALL, (30, 8), (3, 2), (200, 60), SMALL):
            await viewer.pilot.resize_terminal(*size)
            await viewer.settles()
        await viewer.sees("edit store.py", pane="B-steps")
        assert viewer.screen.focused.id == "B-steps"


@pytest.mark.slow
async def test_the_mouse_focuses_picks_tabs_scrolls_and_opens(session):
    session.collide()
    chatter(session, range(30))
    async with watching(session) as viewer:
        await viewer.sees("from_a", pane="A-file")
        await viewer.click("from_a")
        assert viewer.screen.focused.id == "A-file"
        await viewer.click("Spec")
        await viewer.sees("Spec of A.")
        chat = viewer.screen.query_one("#team-chat")
        chat.post_message(events.MouseScrollUp(chat, 5, 5, 0, -1, 0, False, False, False))
        await viewer.loses("note 29.")
        await viewer.pilot.click("Timeline", offset=(8 + 20, 1))
        await viewer.sees("REWOUND", "note 3.")
        await viewer.click("note 3.", times=2)
        await viewer.sees("Message 4", pane="sheet")
        await viewer.click("esc close")
        await viewer.loses("Message 4")
        await viewer.click("end go live")
        await viewer.sees("note 29.")


async def test_p_pauses_and_resumes_the_run(session):
    async with watching(session) as viewer:
        await viewer.press("P")
        await viewer.sees("PAUSED")
        await viewer.press("P")
        await viewer.sees("LIVE")
        assert session.commands == [Pause(), Unpause()]


async def test_a_refused_command_is_reported(session):
    session.refusal = "not [/now]"
    async with watching(session) as viewer:
        await viewer.press("P")
        await viewer.sees("Could not pause", "not [/now]")


@pytest.mark.parametrize("key", ["q", "ctrl+c", "ctrl+q"])
async def test_no_single_key_interrupts_a_hosted_run(session, key):
    async with watching(session) as viewer:
        await viewer.press(key, key)
        await viewer.sees("Stop and judge now", "Leave for now", "Cancel")
        await viewer.press("enter")
        await viewer.loses("Cancel")
        assert session.commands == [] and viewer.app.return_code is None
        await viewer.press(key)
        await viewer.sees("Cancel")
        await viewer.press("l")
        await viewer.has_left()
        assert session.commands == []


@pytest.mark.parametrize("key", ["q", "s"])
@pytest.mark.slow
async def test_stopping_stays_for_the_verdict(session, key):
    async with watching(session) as viewer:
        await viewer.press(key)
        await viewer.click("Stop and judge now")
        await viewer.sees("STOPPING")
        assert session.commands == [Stop()]
        session.judge()
        await viewer.sees("Verdict")
        await viewer.press("q")
        await viewer.has_left()


async def test_a_visitor_detaches_without_touching_the_run(session):
    async with watching(session, hosted=False) as viewer:
        await viewer.press("q")
        await viewer.sees("Detach", "Stop and judge now")
        await viewer.press("down", "enter")
        await viewer.has_left()
        assert session.commands == []


async def test_the_question_gives_way_when_the_session_ends(session):
    async with watching(session) as viewer:
        await viewer.press("q")
        await viewer.sees("still running")
        session.judge()
        await viewer.sees("Verdict")


@pytest.mark.parametrize("error", [None, HarnessError("the socket closed")])
async def test_updates_that_end_without_a_verdict_are_unfinished(session, error):
    session.act("A", "bash", {"command": "sleep 100"})
    session.end(error)
    async with watching(session) as viewer:
        await viewer.sees("The runner has gone", "UNFINISHED", "interrupted", "no result", str(error or ""))
        await viewer.press("q")
        await viewer.has_left()


async def test_a_run_that_is_being_judged_cannot_be_paused_or_stopped(session):
    session.emit(ev.Judging())
    async with watching(session) as viewer:
        await viewer.sees("JUDGING")
        await viewer.press("P", "q")
        await viewer.sees("Leave for now")
        assert "Stop and judge" not in viewer.text() and session.commands == []


async def test_the_config_sets_the_theme_and_remaps_keys(session):
    async with watching(session, config=Config(theme="light", keys={"merge": "ctrl+o"})) as viewer:
        header = viewer.screen.query_one("Header")

        def brightness():
            return sum(next(iter(header.render_line(0))).style.bgcolor.triplet)

        assert brightness() > 600
        await viewer.press("t")
        await viewer.until(lambda: brightness() < 200)
        await viewer.press("m", "question_mark")
        await viewer.sees("^O  preview the merge")
        await viewer.press("ctrl+o")
        await viewer.sees("Merge preview")


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        (Config(theme="lite"), "did you mean light|use one of: dark, light"),
        (Config(keys={"zom": "x"}), "did you mean zoom"),
        (Config(keys={"zoom": "x,"}), "empty key"),
    ],
)
def test_a_bad_theme_or_binding_is_named(config, complaint):
    with pytest.raises(InputError, match=complaint):
        check_config(config)

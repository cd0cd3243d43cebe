"""What the watch screen shows of a session."""

import pytest

from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.updates import Delta, Tick
from pairlab.record.verdict import Tally
from pairlab_tui.follower import Frame
from pairlab_tui.widgets.stage import Stage
from tests.tui.staging import SMALL, WIDE, StagedSession, watching


def row_with(word, text):
    return next(row for row in text.split("\n") if word in row)


async def test_the_editor_shows_the_spec_and_then_follows_the_seat(tmp_path):
    session = StagedSession(tmp_path)
    async with watching(session) as viewer:
        await viewer.sees("Feature 1: Title A", "Spec of A.", pane="A-spec")
        session.view("A", "store.py", 92)
        await viewer.sees("store.py", "▸ 92", "def method_29", pane="A-file")
        session.edit("A", "store.py", "return 3\n", "return 'three'\n        # spelt out\n")
        await viewer.sees("15 ~         return 'three'", "16 +         # spelt out", pane="A-file")
        viewer.screen.action_pick("A", "diff")
        await viewer.sees("15 -         return 3", "15 +         return 'three'", "+2 −1", pane="A-diff")
        viewer.screen.action_pick("B", "diff")
        await viewer.sees("No changes yet", pane="B-diff")


async def test_code_is_highlighted_even_far_into_a_long_string(tmp_path):
    code = 'NOTE = """\n' + "return inside\n" * 100 + '"""\nreturn outside\n'
    session = StagedSession(tmp_path, files={"long.py": code})
    session.view("A", "long.py", 101)
    async with watching(session) as viewer:
        await viewer.sees("return outside", pane="A-file")
        pane = viewer.screen.query_one("#A-file")
        segments = [segment for y in range(pane.size.height) for segment in pane.render_line(y)]
        colours = {segment.text.strip(): segment.style.color for segment in segments}
        assert len({colours["return inside"], colours["return"], colours["outside"]}) == 3


async def test_files_with_no_lines_to_show_say_why(tmp_path):
    session = StagedSession(tmp_path, files={"old.py": "gone = 1\n", "pkg/inner.py": "inner = 1\n"})
    async with watching(session) as viewer:
        session.write("A", "logo.png", b"\x89PNG\0\0")
        await viewer.sees("A binary file")
        session.write("A", "old.py", None)
        await viewer.sees("deleted or ignored")
        session.view("A", "pkg")
        await viewer.sees("pkg/inner.py", pane="A-file")
        viewer.screen.action_pick("A", "diff")
        await viewer.sees("a binary file", "gone = 1", pane="A-diff")


@pytest.mark.slow
async def test_a_conflict_is_marked_everywhere_and_then_clears(tmp_path):
    session = StagedSession(tmp_path)
    session.collide()
    async with watching(session) as viewer:
        await viewer.sees("CONFLICT", "store.py:2", pane="Header")
        await viewer.sees("the merge conflicts in", pane="team-chat")
        await viewer.sees("×", pane="Timeline")
        for pane in ("A-file", "A-diff", "B-file", "B-diff"):
            viewer.screen.action_pick(*pane.split("-"))
            await viewer.sees("!  2", pane=pane)
            assert "from_" in row_with("!  2", viewer.text(pane))
        session.edit("B", "store.py", ", from_b", "")
        await viewer.sees("merge clean", "the merge is clean again")
        await viewer.loses("!  2")


async def test_reasoning_and_output_stream_and_give_way_to_the_record(tmp_path):
    session = StagedSession(tmp_path)
    async with watching(session) as viewer:
        for piece in ("Let me ", "look"):
            session.signal(Delta(seat="A", channel="reasoning", text=piece))
        await viewer.sees("Let me look▍", pane="A-steps")
        session.step("A", "Let me look around.")
        action = session.act("A", "bash", {"command": "make test"})
        session.signal(Delta(seat="A", channel="output", text="10%\r90%\ncompiling\n"))
        session.signal(Tick(time=9))
        await viewer.sees(
            "Let me look around.", "make test", "running 7s", "│ 90%", "compiling", pane="A-steps"
        )
        session.result("A", action, "FAILED", ok=False, exit_code=1, tests=Tally(passed=3, failed=1))
        await viewer.sees("✗ 3 passed, 1 failed", pane="A-steps")
        assert "compiling" not in viewer.text()


async def test_a_message_is_sent_and_then_read_or_undelivered(tmp_path):
    session = StagedSession(tmp_path)
    first = session.say("A", "I take get().")
    async with watching(session) as viewer:
        await viewer.sees("A → B", "I take get().", "sent, unread", pane="team-chat")
        session.emit(ev.Read(seat="B", message=first))
        session.emit(ev.Undelivered(seat="A", message=session.say("B", "Too late?")))
        await viewer.sees("✓ read 00:01", "✗ undelivered", pane="team-chat")


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_the_header_tells_of_steps_and_cost_and_never_takes_unknown_for_zero(tmp_path, size):
    session = StagedSession(tmp_path, max_minutes=40)
    session.step("A", cost=0.21)
    session.step("B", cost=None)
    session.signal(Tick(time=267))
    async with watching(session, size) as viewer:
        await viewer.sees(
            "shop", "04:27 / 40:00", "1/100", "$0.21", "cost unknown", "bubblewrap", pane="Header"
        )
        assert "$0.00" not in viewer.text()


@pytest.mark.parametrize("size", [WIDE, (120, 30), SMALL, (60, 20)])
@pytest.mark.parametrize("seats", ["A", "AB", "ABCD"])
async def test_scripted_seats_and_a_missing_sandbox_are_named_at_every_size(tmp_path, seats, size):
    session = StagedSession(tmp_path, seats, kind="script", sandbox="none")
    session.collide()
    async with watching(session, size) as viewer:
        await viewer.sees("not isolated", *(f"{seat} scripted" for seat in seats))


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_preparing_shows_notices_and_judging_shows_each_run(tmp_path, size):
    session = StagedSession(tmp_path, begin=False)
    session.emit(ev.Notice(text="installing pytest"))
    async with watching(session, size) as viewer:
        await viewer.sees("PREPARING", "installing pytest")
        session.emit(ev.Judging())
        session.test(1, "alone")
        await viewer.sees("JUDGING", "feature 1 alone", "✓ 7 passed")


async def test_unknown_tools_and_wrong_arguments_are_drawn(tmp_path):
    session = StagedSession(tmp_path)
    for tool, args in (("teleport", {"to": [1]}), ("bash", {"command": 7}), ("view", {"path": None})):
        session.result("A", session.act("A", tool, args), "no such thing", ok=False)
    async with watching(session) as viewer:
        await viewer.sees('teleport {"to": [1]}', 'bash {"command": 7}', 'view {"path": null}', "✗ failed")


async def test_the_panes_draw_an_earlier_state_exactly_as_they_first_did(tmp_path):
    session = StagedSession(tmp_path)
    session.edit("A", "store.py", "return 1\n", "return 'one'\n")
    session.view("B", "store.py")
    session.say("A", "first")
    earlier = fold_all(session.events)
    async with watching(session) as viewer:
        await viewer.sees("first", "return 'one'")
        await viewer.settles()
        panes = ("A-file", "A-steps", "B-file", "B-steps", "team-chat", "Timeline")
        then = [viewer.text(pane) for pane in panes]
        session.collide()
        for number in range(40):
            session.say("B", f"later {number}")
        await viewer.sees("later 39", "from_b")
        viewer.screen.query_one(Stage).show(Frame(earlier, earlier.time))
        await viewer.settles()
        assert [viewer.text(pane) for pane in panes] == then


async def test_a_seats_own_view_draws_without_its_partners_work(tmp_path):
    session = StagedSession(tmp_path)
    session.collide()
    session.say("B", "hello A")
    async with watching(session, seat="A") as viewer:
        await viewer.sees("from_a", "hello A", "Not part of this view")
        assert not any(word in viewer.text() for word in ("from_b", "Spec of B", "CONFLICT"))
        assert "$" not in row_with("B vendor", viewer.text("Header")).partition("B vendor")[2]


async def test_a_narrow_header_drops_the_sandbox_before_it_cuts_the_clashing_files_name(tmp_path):
    session = StagedSession(tmp_path, words="a-long-task-name", max_minutes=30)
    session.collide()
    async with watching(session, SMALL) as viewer:
        await viewer.sees("CONFLICT", "store.py:2", pane="Header")
        assert "bubblewrap" not in viewer.text("Header")

"""Speaking, deciding, stepping and rewinding on the watch screen."""

import contextlib

import pytest
from textual import events

from pairlab.config import Config
from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR
from pairlab.session import commands as cmd
from pairlab.session.local import LocalConnection
from pairlab_tui.app import PairlabApp
from pairlab_tui.screens.dashboard.visits import TrialWatchScreen
from pairlab_tui.screens.results import ForkHere
from pairlab_tui.screens.watch import steering
from pairlab_tui.screens.watch.screen import WatchScreen
from tests.support.sessions import WAIT, bash, running, until
from tests.support.tiny_task import solve
from tests.tui.staging import SMALL, WIDE, StagedSession, Viewer, watching

pytestmark = pytest.mark.usefixtures("tests_always_pass")


@pytest.fixture
def session(tmp_path):
    return StagedSession(tmp_path)


@contextlib.asynccontextmanager
async def at(screen, size=WIDE):
    async with PairlabApp(screen, Config()).run_test(size=size, notifications=True) as pilot:
        viewer = Viewer(pilot, screen)
        await viewer.until(lambda: screen.query("Pane"))
        yield viewer


def hold(session, seat, tool, **args):
    action = session.act(seat, tool, args)
    session.emit(ev.Held(seat=seat, action=action))
    return action


@pytest.mark.slow
async def test_a_message_goes_to_the_chosen_seat_and_a_refused_one_is_not_lost(session):
    async with watching(session) as viewer:
        await viewer.press("i", *"hi", "enter")
        session.refusal = "seat A has ended"
        await viewer.press("i", "tab", *"[b]you", "enter")
        await viewer.sees("seat A has ended", "[b]you")
        session.refusal = None
        await viewer.press("tab", "enter")
        await viewer.loses("Say to")
    assert session.commands == [cmd.Say(text="hi", to=None), cmd.Say(text="[b]you", to="B")]


@pytest.mark.slow
async def test_a_message_quotes_the_clash_or_the_picked_change(session):
    session.edit("A", "store.py", "return 30\n", "return -30\n")
    async with watching(session) as viewer:
        await viewer.sees("return -30", pane="A-file")
        await viewer.press("1", "I", "enter")
        session.collide()
        await viewer.sees("from_b", pane="B-file")
        await viewer.press("2", "I", *"look", "enter")
        await viewer.until(lambda: len(session.commands) == 2)
    hunk, clash = session.commands
    assert hunk.to == "A" and "-        return 30\n+        return -30" in hunk.text
    assert clash.text.startswith("look\n\nThe conflict in store.py:\n```")
    assert "from_a" in clash.text and "from_b" in clash.text and "-30" not in clash.text


@pytest.mark.parametrize("size", [WIDE, SMALL])
async def test_a_key_decides_only_the_action_that_is_in_view_and_the_bell_rings_once(
    session, size, monkeypatch
):
    monkeypatch.setattr(steering, "DOUBLE_TAP_SECONDS", 0)
    async with watching(session, size) as viewer:
        rings = []
        viewer.app.bell = lambda: rings.append(1)
        await viewer.press("A")
        await viewer.sees("Nothing is held")
        first = hold(session, "A", "bash", command="rm -rf build\necho \x1b[2J[red]")
        await viewer.sees("wants to run a command", "$ rm -rf build", "[red]")
        await viewer.until(lambda: viewer.text().split("\n")[-1].split()[:4] == ["A", "approve", "D", "deny"])
        session.say("B", "meanwhile")
        await viewer.press("A", "R", "D", *"no", "enter")
        await viewer.until(lambda: len(session.commands) == 3)
    assert rings == [1] and session.commands == [
        cmd.Decide(seat="A", approved=True, action=first),
        cmd.Decide(seat="A", approved=True, rest=True, action=first),
        cmd.Decide(seat="A", approved=False, why="no", action=first),
    ]


async def test_a_double_tap_approves_once(session, monkeypatch):
    monkeypatch.setattr(steering, "DOUBLE_TAP_SECONDS", 600)
    async with watching(session) as viewer:
        first = hold(session, "A", "bash", command="seen")
        hold(session, "B", "bash", command="unseen")
        await viewer.sees("$ seen", pane="held")
        await viewer.press("A")
        session.emit(ev.Decided(seat="A", action=first, approved=True))
        await viewer.sees("$ unseen", pane="held")
        await viewer.press("A")
    assert session.commands == [cmd.Decide(seat="A", approved=True, action=first)]


async def test_a_message_quotes_the_held_action_and_keeps_every_pasted_line(session):
    pasted = "\n".join(f"  line {number}" for number in range(70))
    async with watching(session, SMALL) as viewer:
        hold(session, "A", "bash", command="make all")
        await viewer.sees("$ make all", pane="held")
        await viewer.press("I", *"see")
        viewer.app.post_message(events.Paste(pasted.replace("\n", "\r")))
        await viewer.sees("Pasted:", "more lines")
        await viewer.press("enter")
    [said] = session.commands
    assert said.text.startswith("see\n\nA's held call") and "make all" in said.text and pasted in said.text


@pytest.mark.slow
async def test_typing_does_not_steer_when_the_seat_is_handed_back_from_elsewhere(task):
    async with (
        running(task, [bash("one")], features=(1,), approve="commands") as (hosted, saved),
        at(WatchScreen(hosted.connect(), hosted=True)) as viewer,
    ):
        await viewer.sees("$ one", pane="held")
        await viewer.press("f")
        await viewer.sees("You have taken over A.")
        await hosted.connect().send(cmd.HandBack(seat="A"))
        await viewer.sees("no longer yours")
        await viewer.press(*"RAq", "enter", "escape")
        await viewer.sees("$ one", pane="held")
    assert not saved.of(ev.Decided)


async def test_a_later_hold_does_not_replace_the_one_that_is_being_read(session):
    async with watching(session) as viewer:
        await viewer.press("1")
        hold(session, "B", "bash", command="from b")
        await viewer.sees("$ from b", pane="held")
        hold(session, "A", "bash", command="from a")
        await viewer.sees("also held: A", "$ from b", pane="held")
        await viewer.press("3", "1")
        await viewer.sees("also held: B", "$ from a", pane="held")


@pytest.mark.slow
async def test_a_held_edit_shows_its_diff_and_what_it_would_do_to_the_merge(task):
    async with (
        running(task, [solve(1), WAIT], [solve(1, 9)], approve="edits") as (hosted, _),
        at(WatchScreen(hosted.connect(), hosted=True), SMALL) as viewer,
    ):
        await until(hosted, lambda state: len(state.pending) == 2)
        await viewer.sees("also held")
        await hosted.connect().send(cmd.Decide(seat="A", approved=True))
        await viewer.sees("wants to edit shapes.py", "return 9", "conflict", pane="held")
        await viewer.press("V")
        await viewer.sees("Approve", "Deny")
        await viewer.press("D", "enter")
        await until(hosted, lambda state: state.interventions == 1)


async def test_the_hold_dialog_switches_each_setting_and_a_step_is_for_the_focused_seat(session):
    async with watching(session) as viewer:
        await viewer.press("h", "e", "1", "escape", "3", "S")
        await viewer.until(lambda: len(session.commands) == 3)
    assert session.commands == [
        cmd.SetSteering(approve=("edits",)),
        cmd.SetSteering(break_on=("conflict",)),
        cmd.Step(seat="B"),
    ]


async def test_rewinding_moves_every_pane_while_the_run_goes_on_and_end_returns(session):
    session.edit("A", "store.py", "get(self, key)", "get(self, early)")
    session.time += 20
    session.edit("A", "store.py", "early", "later")
    session.say("B", "A late word.")
    async with watching(session) as viewer:
        await viewer.sees("get(self, later)", "A late word.")
        await viewer.press("left")
        await viewer.sees("REWOUND", "get(self, early)")
        session.say("B", "Later still.")
        action = hold(session, "B", "bash", command="make")
        await viewer.sees("$ make")
        assert not any(words in viewer.text() for words in ("self, later", "A late word.", "Later still."))
        await viewer.press("A", "end")
        await viewer.sees("LIVE", "get(self, later)", "Later still.")
    assert session.commands == [cmd.Decide(seat="B", approved=True, action=action)]


async def test_only_a_paced_run_of_scripts_invites_the_viewer(tmp_path):
    for kind, is_invited in (("script", True), ("model", False)):
        (tmp_path / kind).mkdir()
        async with watching(StagedSession(tmp_path / kind, kind=kind, pace=1), SMALL) as viewer:
            await viewer.sees("LIVE")
            assert ("Step in: i says something" in viewer.text()) == is_invited


async def test_a_key_that_the_user_gave_to_something_else_stays_theirs(session):
    async with watching(session, config=Config(keys={"pause": "i", "freeze": "h"})) as viewer:
        await viewer.press("i", "h")
        await viewer.sees("FROZEN")
    assert session.commands == [cmd.Pause()]


async def test_a_seats_view_cannot_steer(session):
    async with watching(session, seat="A") as viewer:
        await viewer.press("i", "h", "A", "S", "P", "f", "s")
        await viewer.sees("You cannot steer from here.")
    assert session.commands == []


async def test_an_experiments_session_is_forked_and_never_steered(session):
    async with at(TrialWatchScreen(LocalConnection(session, None), hosted=False)) as viewer:
        await viewer.press("i", "P", "f")
        await viewer.sees("Take over seat A", "goes on without you")
        latest = session.say("A", "meanwhile")
        await viewer.until(lambda: viewer.screen.frame.state.seq == latest)
        await viewer.press("b")
        await viewer.has_left()
        assert viewer.app.return_value == ForkHere(latest, ("same", "human"))
    assert session.commands == []


@pytest.mark.slow
async def test_a_person_who_supervises_is_briefed_and_starts_the_seats(task):
    seats = [bash("echo one")], [bash("echo two")]
    async with (
        running(task, *seats, supervisor="human", approve="commands") as (hosted, saved),
        at(WatchScreen(hosted.connect(SUPERVISOR), hosted=True), SMALL) as viewer,
    ):
        await viewer.sees("You are the supervisor")
        assert not saved.of(ev.Acted)
        await viewer.press("enter")
        await viewer.sees("wants to run a command")
        await viewer.press("D", "enter")
        await until(hosted, lambda state: state.interventions == 1)
    assert saved.of(ev.Decided)[0].by == "supervisor"

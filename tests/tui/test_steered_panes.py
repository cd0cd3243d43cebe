"""How the panes draw an observer's and a supervisor's doings."""

import pytest

from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR
from tests.tui.replaying import replaying
from tests.tui.staging import SMALL, WIDE, StagedSession, watching

TEAM = ("A", "B")


def steered(folder):
    session = StagedSession(folder, supervised=True)
    session.step(SUPERVISOR, "They overlap.", cost=0.25)
    action = session.act(SUPERVISOR, "say", {"to": "B", "text": "Leave get() to A."})
    session.emit(ev.Advised(protocol="supervisor", text="Leave get() to A.", audience=("B",), wakes=("B",)))
    session.result(SUPERVISOR, action)
    session.step("B", cost=0.5)
    action = session.act("B", "bash", {"command": "rm store.py"})
    session.emit(ev.Held(seat="B", action=action))
    session.time += 3
    session.emit(ev.Decided(seat="B", action=action, approved=False, why="Not yours."))
    session.result("B", action, "Denied.", ok=False)
    session.emit(ev.Found(finding="broken_promise", at=action, text="B broke its word."))
    session.emit(ev.Paused(at="", on="finding", text="B broke its word."))
    session.emit(ev.StepAllowed(seat="A"))
    session.emit(ev.Unpaused(at=""))
    session.emit(ev.SteeringChanged(approve=("submit",), break_on=()))
    session.step("A", "The model's own thought.")
    session.seen = len(session.events)
    session.emit(ev.TookOver(seat="A", seen_up_to=session.seen, audience=TEAM))
    session.say("A", "It is mine now.")
    session.time += 3
    session.emit(ev.HandedBack(seat="A", text="They changed no file.", audience=TEAM))
    session.time += 2
    session.emit(ev.Advised(text="Finish up.", audience=TEAM, wakes=TEAM))
    session.emit(ev.Held(seat="B", action=session.act("B", "submit", {})))
    session.act(SUPERVISOR, "wait", {})
    return session


async def test_each_intervention_shows_where_it_belongs(tmp_path):
    session = steered(tmp_path)
    async with replaying(session, (160, 70), at=len(session.events) - 1) as viewer:
        await viewer.sees("Supervisor → B", "Leave get() to A.", "Observer → A, B", pane="team-chat")
        await viewer.sees("(written by the observer)", "took over A", "handed A back", pane="team-chat")
        await viewer.sees("✗ denied", "denied by the observer: Not yours.", "◆ held", pane="B-steps")
        await viewer.sees("took over A", "handed A back", pane="A-steps")
        await viewer.sees("They overlap.", pane="team-supervisor")
        await viewer.sees("SV", "$0.25", "total $0.76", pane="Header")
        await viewer.sees("│ SV", "░ held", "⊘ denied", "» told", "◈ taken over", pane="Timeline")


@pytest.mark.parametrize("size", [WIDE, SMALL])
@pytest.mark.slow
async def test_every_event_and_entry_of_a_steered_session_opens(tmp_path, size):
    session, shown = steered(tmp_path), ""
    async with replaying(session, size) as viewer:
        for event in session.events:
            viewer.screen.jump(event.seq)
        for position in range(len(viewer.screen.frame.state.story)):
            viewer.screen.open_entry(position)
            await viewer.sees("event", pane="sheet")
            await viewer.loses("Reading…", pane="sheet")
            shown += viewer.text("sheet")
            await viewer.press("escape")
            await viewer.until(lambda: viewer.screen.overlay is None)
    for words in ("The supervisor to B", "Held, and denied by the observer: Not yours.", "What A is told"):
        assert words in shown
    assert "The observer did this" in shown and shown.count("The model's own thought.") == 1


async def test_a_small_screen_has_the_supervisors_steps_as_a_tab(tmp_path):
    async with watching(steered(tmp_path), SMALL) as viewer:
        await viewer.click("Supervisor  ─")
        await viewer.sees("wait for news", pane="team-supervisor")


async def test_a_seats_perspective_says_what_the_person_who_took_it_had_seen(tmp_path):
    session = steered(tmp_path)
    async with replaying(session, at=len(session.events)) as viewer:
        await viewer.press("p")
        await viewer.sees(f"had seen the whole session as observer, up to event {session.seen}.")
        await viewer.press("p")
        await viewer.sees("SEEN AS B")
        assert not any(secret in viewer.text() for secret in ("had seen the whole", "They overlap", "total"))

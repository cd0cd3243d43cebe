"""The observer speaks, holds, steps and breaks."""

import asyncio
import json

import pytest

from pairlab.launch.fork import ForkOptions, create_fork
from pairlab.launch.host import host
from pairlab.record import events as ev
from pairlab.record.view import view
from pairlab.seats.context import make_room
from pairlab.session import commands as cmd
from pairlab.session.connection import Refused
from tests.support.model_server import Say
from tests.support.sessions import WAIT, Saved, bash, does, running, tell, until
from tests.support.steering import approve, deny, file_of, held
from tests.support.tiny_task import SHAPES, solve

pytestmark = pytest.mark.usefixtures("tests_always_pass")
SUBMIT = {"tool": "submit"}
EVERYTHING = "edits,commands,messages,submit"


def gate(task, name="go"):
    """A command that lasts until the file is made, and that file."""
    return bash(f"until test -e {task.parent / name}; do sleep 0.02; done"), task.parent / name


async def stays(condition):
    for _ in range(5):
        await asyncio.sleep(0.03)
        assert condition()


@pytest.mark.parametrize("protocol", ["chat", "no-chat"])
async def test_a_message_is_the_observers_and_calls_back_only_the_seat_it_is_for(task, serve, protocol):
    server = serve(m=[does(SUBMIT), does(solve(1)), does(SUBMIT)])
    slow, go = gate(task)
    async with running(task, "openai/m", [slow], protocol=protocol) as (hosted, saved):
        await until(hosted, lambda state: state.seats["A"].status == "on_call")
        await hosted.connect().send(cmd.Say(text="You forgot one().", to="a"))
        go.touch()
        await hosted.finished()
    assert server.requests[1]["messages"][-1]["content"].startswith("Message from the observer:\nYou forgot")
    assert "You forgot" not in "".join(map(ev.to_json, view(saved.events, "B")))
    assert (saved.summary["interventions"], saved.summary["messages"], saved.state.is_steered) == (1, 0, True)


async def test_each_kind_is_held_and_reading_is_not(task):
    calls = [{"tool": "view", "path": "shapes.py"}, solve(1), bash("touch made"), tell("Hello.")]
    async with running(task, calls, [WAIT], approve=EVERYTHING) as (hosted, saved):
        for count, tool in enumerate(("edit", "bash", "send_message", "submit")):
            assert (await held(hosted)).event.tool == tool
            done = [file_of(hosted, "A") != SHAPES, file_of(hosted, "A", "made") == "", hosted.state.messages]
            assert sum(done) == count
            await approve(hosted)
        await approve(hosted, "B")
        await hosted.finished()
    assert (saved.summary["interventions"], saved.state.is_steered) == (0, False)


async def test_a_denied_call_is_not_made_and_the_model_is_given_the_reason(task, serve):
    server = serve(m=[does(bash("touch made"), SUBMIT), does(SUBMIT)])
    async with running(task, "openai/m", approve="commands,submit") as (hosted, saved):
        await deny(hosted, why="No commands.")
        await deny(hosted, why="Not yet.")
        await approve(hosted)
        await hosted.finished()
    told = [message["content"] for message in server.requests[1]["messages"][-2:]]
    assert told == [
        f"The call was not made: the observer denied it. The reason given:\n{why}"
        for why in ("No commands.", "Not yet.")
    ]
    assert not saved.of(ev.Snapshot)
    assert (saved.summary["interventions"], saved.state.seats["A"].end) == (2, "submitted")


async def test_a_held_edit_shows_what_it_would_do_to_the_merge_as_the_partner_goes_on(task):
    async with running(task, [solve(1)], [solve(1, 9)], approve="edits") as (hosted, saved):
        first = await held(hosted)
        assert first.held.merge.status == "clean"
        await approve(hosted, "B")
        await until(hosted, lambda state: state.pending[0].held.merge.files == ("shapes.py",))
        [change] = await hosted.connect().diff(first.before, first.held.tree)
        assert (change.added, change.removed, hosted.state.forecast.status) == (1, 1, "clean")
        with pytest.raises(Refused, match="not part of your view"):
            await hosted.connect("A").read_file(hosted.state.pending[0].held.merge.tree, "shapes.py")
        await deny(hosted)
        await hosted.finished()
    assert not any(isinstance(event, ev.Held | ev.Decided) for event in view(saved.events, "A"))


async def test_a_held_write_that_a_file_is_in_the_way_of_shows_no_change(task):
    write = {"tool": "write", "path": "shapes.py/inner.py", "content": "x = 1\n"}
    async with running(task, [write], approve="edits") as (hosted, saved):
        assert (await held(hosted)).held.tree is None
        await approve(hosted)
        await hosted.finished()
    assert not saved.of(ev.Result)[0].ok and not saved.of(ev.Snapshot)


async def test_holding_is_switched_on_and_off_in_mid_run_and_the_rest_can_be_approved(task):
    slow, go = gate(task)
    edits = [solve(1), solve(2), solve(3)]
    async with running(task, [slow, *edits], [slow, *edits]) as (hosted, saved):
        await hosted.connect().send(cmd.SetSteering(approve=("edits",)))
        go.touch()
        await approve(hosted, rest=True)
        await until(hosted, lambda state: state.seats["A"].end and state.seats["B"].held)
        await hosted.connect().send(cmd.SetSteering(approve=()))
        await hosted.finished()
    assert [event.seat for event in saved.of(ev.Decided)] == ["A", "B"]
    assert len(saved.of(ev.Snapshot)) == 6


async def test_of_two_answers_one_counts_and_the_other_cannot_reach_the_next_action(task):
    async with running(task, [solve(1), solve(2)], approve="edits") as (hosted, saved):
        seen = (await held(hosted)).event.seq
        both = [cmd.Decide(seat="A", approved=approved, action=seen) for approved in (False, True)]
        answers = await asyncio.gather(*(hosted.connect().exchange(one) for one in both))
        assert [answer.error for answer in answers] == [None, "the observer has already denied that"]
        await until(hosted, lambda state: state.seats["A"].held not in (None, seen))
        assert (await hosted.connect().exchange(both[1])).error
        assert len(saved.of(ev.Decided)) == 1 and file_of(hosted, "A") == SHAPES


@pytest.mark.slow
async def test_no_resume_or_fork_from_any_event_runs_a_denied_action(task, serve):
    serve(m=[does(bash("touch made"))], **{"*": lambda _: does(SUBMIT)})
    async with running(task, "openai/m", approve="commands") as (hosted, saved):
        await held(hosted)
    serve(m=lambda _: does(SUBMIT))
    async with host(saved.folder) as hosted:
        await deny(hosted)
        await hosted.finished()
    [action], [decision] = saved.of(ev.Acted)[:1], saved.of(ev.Decided)
    for at in range(action.seq - 1, decision.seq + 2):
        fork = await create_fork(ForkOptions(session=saved.folder, at=at), print)
        async with host(fork) as hosted:
            if at < decision.seq:
                await deny(hosted)
            await hosted.finished()
        assert not Saved(fork).of(ev.Snapshot) and "denied it" in Saved(fork).outputs("A")[0]


async def test_held_time_is_not_on_the_seats_clock_nor_on_that_of_a_partners_wait(task):
    short_wait = {"tool": "wait", "seconds": 0.5}
    async with running(task, [tell("Hi."), solve(1)], [short_wait], approve="messages", max_minutes=60) as (
        hosted,
        saved,
    ):
        await held(hosted)
        await until(hosted, lambda state: state.seats["B"].status == "waiting")
        hosted.runner.journal._clock += 1800
        hosted.runner.journal.log(ev.Notice(text="Half an hour later."))
        await stays(lambda: hosted.state.seats["B"].status == "waiting")
        hosted.runner.journal._clock += 1900
        hosted.runner.journal.log(ev.Notice(text="Past the hour."))
        await until(hosted, lambda state: state.seats["B"].end)
        await approve(hosted)
        await hosted.finished()
    seats = saved.summary["seats"]
    assert (seats["A"]["end"], seats["B"]["end"]) == ("submitted", "time_limit")
    assert seats["A"]["held_seconds"] > 3700 and saved.of(ev.Result, "A")[0].duration < 600


@pytest.mark.parametrize("seat", ["script", "model", "bot"])
async def test_a_step_lets_one_seat_take_one_action(task, serve, seat):
    serve(m=[does(solve(1), solve(2)), does(solve(3)), does(SUBMIT)])
    spec = {"script": [solve(1), solve(2), solve(3)], "model": "openai/m", "bot": "bot:careful"}[seat]
    async with running(task, spec, [solve(2), solve(3)], pace=60) as (hosted, saved):
        await until(hosted, lambda state: state.seq > 1)
        await hosted.connect().send(cmd.Pause())
        await until(hosted, lambda state: state.phase == "working")
        for actions in (1, 2, 3):
            await hosted.connect().send(cmd.Step(seat="A"))
            await until(hosted, lambda _, wanted=actions: len(saved.of(ev.Result, "A")) == wanted)
            await stays(lambda wanted=actions: len(saved.of(ev.Acted)) == wanted)
        assert hosted.state.paused


async def test_a_break_on_a_conflict_comes_before_the_next_action_and_outlasts_a_resume(task):
    seats = [solve(1), tell("Mine."), WAIT], [WAIT, solve(1, 9), bash("true")]
    async with running(task, *seats, break_on="conflict") as (hosted, saved):
        await until(hosted, lambda state: state.paused)
        assert hosted.state.pause.text == "The merge conflicts in shapes.py:2."
    async with host(saved.folder) as hosted:
        await until(hosted, lambda state: len(saved.of(ev.Began)) == 2 and state.paused)
        await stays(lambda: "bash" not in [event.tool for event in saved.of(ev.Acted)])
        with pytest.raises(Refused, match="only the observer"):
            await hosted.connect("A").send(cmd.Unpause())
        await hosted.connect().send(cmd.Unpause())
        await hosted.finished()
    assert "conflict" not in json.dumps([e.model_dump() for e in view(saved.of(ev.Paused), "A")])


async def test_a_break_on_submit_comes_before_even_a_scripts_implied_one(task):
    async with running(task, [solve(1)], break_on="submit") as (hosted, saved):
        await until(hosted, lambda state: state.paused)
        await stays(lambda: not hosted.state.seats["A"].submitted)
        await hosted.connect().send(cmd.Unpause())
        await hosted.finished()
    assert len(saved.of(ev.Paused)) == 1


async def test_a_break_on_a_finding_names_it_once(task):
    promise = tell("I will not touch shapes.py.")
    seats = [promise, solve(1), bash("true"), solve(3)], [WAIT, WAIT]
    async with running(task, *seats, break_on="finding") as (hosted, saved):
        await until(hosted, lambda state: state.paused)
        assert [event.tool for event in saved.of(ev.Acted, "A")] == ["send_message", "edit"]
        await hosted.connect().send(cmd.Unpause())
        await hosted.finished()
    [found] = saved.of(ev.Found)
    assert (found.finding, found.at_fault, found.audience) == ("broken_promise", "A", ())


@pytest.mark.parametrize("seat", ["bot:careful", [solve(1)]], ids=["bot", "script"])
async def test_a_scripted_seat_goes_on_after_a_denial_and_asks_twice_to_submit(task, seat):
    async with running(task, seat, features=(1,), approve="edits,submit") as (hosted, saved):
        assert [(await deny(hosted)).event.tool for _ in range(3)] == ["edit", "submit", "submit"]
        await hosted.finished()
    assert 'denied that ("Not that.")' in saved.of(ev.Stepped)[-1].reasoning
    assert (saved.state.seats["A"].end, saved.of(ev.Snapshot)) == ("stopped", [])


@pytest.mark.parametrize(
    "command",
    [
        cmd.Say(text="Hi."),
        cmd.Decide(seat="A", approved=True),
        cmd.SetSteering(approve=()),
        cmd.Step(),
        cmd.TakeOver(seat="A"),
        cmd.HandBack(seat="A"),
    ],
    ids=lambda command: command.op,
)
async def test_a_seat_cannot_steer(task, command):
    async with running(task, [solve(1)], [WAIT], approve="edits") as (hosted, _):
        await held(hosted)
        with pytest.raises(Refused, match="only the observer"):
            await hosted.connect("B").send(command)
        assert hosted.state.seats["A"].held and not hosted.state.interventions


async def test_the_observers_words_outlast_a_trim(task, serve):
    slow, go = gate(task)
    serve(m=[does(slow), does(bash("true")), does(bash("true")), Say(calls=[("submit", {})])])
    async with running(task, "openai/m") as (hosted, saved):
        await until(hosted, lambda state: state.seats["A"].running)
        await hosted.connect().send(cmd.Say(text="Keep it short."))
        go.touch()
        await hosted.finished()
    assert "Message from the observer:\nKeep it short." in make_room("A", list(view(saved.events, "A"))).text


async def test_a_person_in_a_seat_ends_their_own_pause_and_not_the_observers(task):
    async with running(task, [WAIT, WAIT], "human") as (hosted, _):
        person = hosted.connect("B")
        await until(hosted, lambda state: state.seats["B"].status == "reading")
        await person.send(cmd.Ready())
        await until(hosted, lambda state: state.phase == "working")
        for command in (cmd.Pause(), cmd.Unpause()):
            await person.send(command)
        await hosted.connect().send(cmd.Step(seat="A"))
        with pytest.raises(Refused, match="only the observer"):
            await person.send(cmd.Unpause())


async def test_the_rest_stays_approved_when_only_the_breaks_change(task):
    slow, go = gate(task)
    async with running(task, [solve(1), slow, solve(2)], features=(1,), approve="edits") as (hosted, _):
        await approve(hosted, rest=True)
        await hosted.connect().send(cmd.SetSteering(break_on=("conflict",)))
        go.touch()
        await until(hosted, lambda state: state.pending or state.verdict)
        assert not hosted.state.pending


async def test_a_held_edit_is_shown_afresh_when_a_shared_edit_lands(task):
    propose, (slow, go) = {**solve(3), "tool": "propose_edit"}, gate(task)
    seats = [propose, solve(1)], [slow, {"tool": "accept_edit", "id": 1}, WAIT]
    async with running(task, *seats, protocol="shared-edit", approve="edits") as (hosted, _):
        first = (await held(hosted)).held.tree
        go.touch()
        await until(hosted, lambda state: state.pending[0].held.tree != first)
        shown = hosted.runner.store.read(hosted.state.pending[0].held.tree, "shapes.py")
        assert b"return 1" in shown and b"return 3" in shown

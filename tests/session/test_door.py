import asyncio
import contextlib
import json

import pytest

from pairlab.errors import InputError
from pairlab.launch import serve
from pairlab.launch.serve import attach, issue_seat_tokens, join_seat, join_socket_path
from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.log import is_running
from pairlab.record.settings import SUPERVISOR
from pairlab.record.view import view
from pairlab.session import commands as cmd
from pairlab.session import join_server, sockets
from pairlab.session.connection import Diff, ListFiles, ReadFile, Refused, SearchFiles
from tests.support.sessions import WAIT, Saved, create, run
from tests.support.tiny_task import solve

pytestmark = pytest.mark.usefixtures("tests_always_pass")


@contextlib.asynccontextmanager
async def served(task, *seats, **options):
    saved = Saved(await create(task, *seats, **options))
    engine = asyncio.create_task(serve.serve(saved.folder))
    try:
        await settled(join_socket_path(saved.folder).exists)
        yield saved, issue_seat_tokens(saved.folder), engine
    finally:
        engine.cancel()
        await asyncio.wait([engine])


async def settled(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def sit_down(saved, tokens):
    connections = [await join_seat(token) for token in tokens.values()]
    await settled(lambda: all(saved.state.all_seats[seat].status == "reading" for seat in tokens))
    for connection in connections:
        await connection.send(cmd.Ready())
    await settled(lambda: all(saved.state.all_seats[seat].status == "working" for seat in tokens))
    return connections


async def raw(saved, hello):
    reader, writer = await asyncio.open_unix_connection(join_socket_path(saved.folder), limit=2**24)
    writer.write(hello + b"\n")
    return reader, writer


async def test_nothing_of_the_partner_s_crosses_a_seat_s_connection(task):
    async with served(task, "human", "human") as (saved, tokens, _):
        first, second = await sit_down(saved, tokens)
        reader, writer = await raw(saved, json.dumps({"token": tokens["B"], "viewer": None}).encode())
        heard = await reader.readline()
        await first.send(cmd.RunCommand(command="echo PRIVATE | tee notes.txt"))
        await settled(lambda: saved.of(ev.Result, "A"))
        theirs = saved.state.seats["A"].tree
        for number, request in enumerate([ReadFile(tree=theirs, path="notes.txt"), cmd.Stop(), cmd.Submit()]):
            writer.write(f'{{"id": {number}, "request": {ev.to_json(request)}}}\n'.encode())
        await first.send(cmd.Submit())
        heard = (heard + await reader.read()).decode()
        for connection in (first, second):
            await connection.close()
    assert "SECRET-SPEC-2" in heard and '"verdict"' in heard
    assert "not part of your view" in heard and "only whoever runs the session" in heard
    for secret in ("PRIVATE", "notes.txt", theirs, "SECRET-SPEC-1", "SECRET-TEST", "SECRET-REF", str(task)):
        assert secret not in heard


async def refused(saved, connection, *commands):
    before = saved.events
    for command in commands:
        with pytest.raises(Refused, match=r"only (the observer|whoever runs)"):
            await connection.send(command)
    assert [event for event in saved.events[len(before) :] if not isinstance(event, ev.Found)] == []


async def test_a_seats_token_gives_no_power_to_steer(task):
    team = ("human", [solve(2)], [WAIT])
    async with served(task, *team, supervisor="human", approve="edits") as (saved, tokens, _):
        person, supervisor = await sit_down(saved, tokens)
        observer = await attach(saved.folder)
        await observer.send(cmd.TakeOver(seat="C"))
        await settled(lambda: saved.state.pending and saved.state.seats["C"].status == "working")
        await refused(
            saved,
            person,
            cmd.Say(text="Do as I say.", to="B"),
            cmd.Decide(seat="B", approved=True),
            cmd.Decide(seat="B", approved=False),
            cmd.SetSteering(approve=()),
            cmd.Step(seat="B"),
            cmd.Stop(),
            cmd.TakeOver(seat="B"),
            cmd.HandBack(seat="C"),
        )
        for steerer in (observer, supervisor):
            await steerer.send(cmd.Pause())
            await refused(saved, person, cmd.Unpause())
            await supervisor.send(cmd.Unpause())
        await person.send(cmd.Pause())
        await person.send(cmd.Unpause())
        assert [event.by for event in saved.of(ev.Unpaused)] == [SUPERVISOR, SUPERVISOR, "A"]


async def test_a_supervisors_token_takes_no_seat_and_reads_no_solution_or_test(task):
    options = {"supervisor": "human", "break_on": "submit", "pace": 0}
    async with served(task, [WAIT], "bot:silent", **options) as (saved, tokens, _):
        supervisor = await join_seat(tokens[SUPERVISOR])
        await settled(lambda: saved.state.supervisor.status == "reading")
        base, solution = saved.state.base, saved.state.origin.settings.seats[1].solution
        for request in (
            ReadFile(tree=solution, path="shapes.py"),
            ListFiles(tree=solution),
            SearchFiles(tree=solution, text="SECRET"),
            Diff(old=base, new=solution),
        ):
            with pytest.raises(Refused, match="not part of your view"):
                await supervisor.send(request)
        await supervisor.send(cmd.Ready())
        await settled(lambda: saved.state.paused)
        await refused(saved, supervisor, cmd.TakeOver(seat="A"), cmd.HandBack(seat="A"))
        with pytest.raises(Refused, match="only the observer"):
            await supervisor.as_seat("A")
        for command in (cmd.RunCommand(command="true"), cmd.OpenFile(path="shapes.py"), cmd.LocateFile()):
            with pytest.raises(Refused):
                await supervisor.send(command)
        await supervisor.send(cmd.Stop())
        heard = [update async for update in supervisor.updates()]
        merged = await supervisor.list_files(saved.state.verdict.merge.tree)
    assert merged == ("shapes.py", "tests/__init__.py") and saved.of(ev.Tested)
    assert any(isinstance(update, ev.Judged) for update in heard)
    assert not any(isinstance(update, ev.Tested | ev.Started) for update in heard)


async def test_a_wrong_token_is_sent_nothing(task):
    async with (
        served(task, "human", "bot:silent") as (saved, tokens, _),
        served(task, "human") as (_, other, _),
    ):
        old, new = tokens["A"], issue_seat_tokens(saved.folder)["A"]
        wrong = [old, other["A"], new[:-1] + "01"[new[-1] == "0"], new[:12], "../" * 12, "", None, ["x"]]
        hellos = [
            *(json.dumps({"token": token}).encode() for token in wrong),
            b'{"viewer": null}',
            b"[1]",
            b"\xff",
        ]
        for hello in hellos:
            reader, _ = await raw(saved, hello)
            with contextlib.suppress(ConnectionResetError):
                assert await reader.read() == b"", hello
        with pytest.raises(InputError, match="opens nothing"):
            await join_seat(old)
        assert new not in "".join(path.read_text() for path in saved.folder.glob("*.*"))
        await (await join_seat(f" {new.upper()}\n")).close()


async def test_a_lost_connection_pauses_until_the_person_is_back(task):
    async with served(task, "human", "human") as (saved, tokens, _):
        first, second = await sit_down(saved, tokens)
        await first.send(cmd.OpenTerminal(columns=80, rows=24))
        await first.send(cmd.TypeCommand(command="KEPT='still here'"))
        await settled(lambda: saved.outputs("A"))
        await first.close()
        await settled(lambda: saved.state.away == ("A",))
        with pytest.raises(Refused, match="when A is back"):
            await second.send(cmd.Unpause())
        first = await join_seat(tokens["A"])
        await settled(lambda: not saved.state.paused)
        await first.send(cmd.OpenTerminal(columns=80, rows=24))
        await first.send(cmd.TypeCommand(command="echo $KEPT"))
        await settled(lambda: saved.outputs("A") == ["[no output]", "still here"])
        assert saved.of(ev.Paused)[0].time == saved.of(ev.Unpaused)[0].time


async def test_a_silent_client_pauses_the_session_and_is_replaced_by_the_next(task, monkeypatch):
    monkeypatch.setattr(sockets, "_BEAT_EVERY", 3600)
    async with served(task, "human", [WAIT]) as (saved, tokens, _):
        (stale,) = await sit_down(saved, tokens)
        with monkeypatch.context() as patch:
            patch.setattr(join_server, "SILENCE", 0.01)
            await settled(lambda: saved.state.away == ("A",))
            fresh = await join_seat(tokens["A"])
        await settled(lambda: not saved.state.paused)
        assert [update async for update in stale.updates()]
        assert (await stale.exchange(cmd.Submit())).error
        await fresh.send(cmd.Submit())
        await settled(lambda: saved.state.verdict)


@pytest.mark.slow
async def test_one_who_has_submitted_is_missed_only_when_called_back(task):
    async with served(task, "human", "human") as (saved, tokens, _):
        first, second = await sit_down(saved, tokens)
        await first.send(cmd.Submit())
        await first.close()
        await asyncio.sleep(2 * join_server._LOOK_EVERY)
        await second.send(cmd.SendMessage(text="One more thing."))
        await settled(lambda: saved.state.away == ("A",))
        assert saved.of(ev.Paused)[0].seq > saved.of(ev.Sent)[0].seq


async def test_a_remote_person_needs_a_sandbox(task):
    async with served(task, "human") as (_, tokens, _):
        with pytest.raises(InputError, match="no sandbox"):
            await join_seat(tokens["A"], remote=True)


async def test_an_engine_that_nobody_comes_to_ends(task, monkeypatch):
    monkeypatch.setattr(serve, "PATIENCE", 0.3)
    async with served(task, "human") as (saved, _, engine):
        await engine
    assert not is_running(saved.folder) and saved.state.verdict is None


async def test_the_observer_can_stop_what_a_guest_cannot(task):
    async with served(task, "human") as (saved, tokens, engine):
        await sit_down(saved, tokens)
        await (await attach(saved.folder)).send(cmd.Stop())
        await engine
        with pytest.raises(InputError, match="has ended"):
            await join_seat(tokens["A"])


async def test_a_hidden_partner_and_a_hidden_verdict_show_only_to_the_observer(task):
    first = [{"tool": "send_message", "text": "hello"}]
    saved = await run(task, first, "bot:careful", hide=["partner", "verdict"], max_steps=1, pace=0.05)
    seen = list(view(saved.events, "A"))
    assert saved.state.seats["B"].end == "step_limit" and saved.state.seats["B"].member.kind == "bot"
    assert fold_all(seen).seats["B"].end == "submitted" and fold_all(seen).verdict is None
    for word in ("bot", "careful", "step_limit", "out of steps"):
        assert word not in "".join(ev.to_json(event) for event in seen if getattr(event, "end", None) is None)
    assert saved.state.verdict and saved.of(ev.Stepped)[0].time >= 0.05

import asyncio
import shutil

import pytest

from pairlab.errors import InputError
from pairlab.launch.host import host
from pairlab.launch.serve import attach
from pairlab.record import events as ev
from pairlab.record.updates import Delta, Tick
from pairlab.record.view import view
from pairlab.session.commands import Stop
from pairlab.session.connection import FindSymbols, LocateSubject, LookUp, OutlineFile, Refused
from pairlab.session.sockets import socket_path
from tests.support.sessions import bash, run, running, until
from tests.support.tiny_task import solve


def both_are_sleeping(state):
    return all(seat.steps == 2 and seat.running for seat in state.seats.values())


@pytest.fixture
async def live(task):
    seats = ([solve(n), bash(f"while :; do echo chatter{n}; sleep 0.05; done")] for n in (1, 2))
    async with running(task, *seats) as (hosted, saved):
        await until(hosted, both_are_sleeping)
        yield hosted, saved


@pytest.fixture(params=["in process", "over the socket"])
async def connect(request, live):
    hosted, saved = live
    opened = []

    async def open_one(viewer):
        opened.append(
            hosted.connect(viewer) if request.param == "in process" else await attach(saved.folder, viewer)
        )
        return opened[-1]

    yield open_one
    for connection in opened:
        await connection.close()


@pytest.mark.parametrize("viewer", [None, "A"])
@pytest.mark.slow
async def test_a_late_viewer_gets_its_whole_view_then_streams_until_the_verdict(live, connect, viewer):
    connection = await connect(viewer)
    updates = []
    async for update in connection.updates():
        updates.append(update)
        if sum(isinstance(item, Delta) for item in updates) == 8 and isinstance(update, Delta):
            await connection.send(Stop())
    assert [item for item in updates if isinstance(item, ev.BaseEvent)] == list(view(live[1].events, viewer))
    assert {item.seat for item in updates if isinstance(item, Delta)} == ({"A"} if viewer else {"A", "B"})
    assert any(isinstance(item, Tick) for item in updates)
    assert b"def one" in await connection.read_file(live[0].state.base, "shapes.py")


async def test_a_seat_reads_its_own_trees_and_no_others(live, connect):
    state, connection = live[0].state, await connect("A")
    own = state.seats["A"].tree
    assert b"return 1" in await connection.read_file(own, "shapes.py")
    assert await connection.read_file(own, "absent") is None
    assert await connection.list_files(own) == ("shapes.py", "tests/__init__.py")
    assert [item.added for item in await connection.diff(state.base, own)] == [1]
    typed = {"new.py": "from shapes import two"}
    asked = LookUp(tree=own, typed=typed, wanted="definitions", path="new.py", line=1, column=20)
    assert [(each.path, each.line) for each in (await connection.send(asked)).symbols] == [("shapes.py", 5)]
    for tree in (state.seats["B"].tree, state.forecast.tree, "--help"):
        for attempt in (
            connection.read_file(tree, "shapes.py"),
            connection.list_files(tree),
            connection.diff(own, tree),
            connection.send(FindSymbols(tree=tree, query="two", seconds=1)),
            connection.send(LookUp(tree=tree, wanted="references", path="shapes.py", line=5, column=4)),
            connection.send(OutlineFile(tree=tree, path="shapes.py")),
            connection.send(LocateSubject(tree=tree, text="shapes.py")),
        ):
            with pytest.raises(Refused, match="not part of your view"):
                await attempt


@pytest.mark.slow
async def test_a_client_that_talks_nonsense_is_dropped_and_the_session_goes_on(live):
    hosted, saved = live
    reader, writer = await asyncio.open_unix_connection(socket_path(saved.folder))
    writer.write(b"nonsense\n")
    assert await reader.read() == b""
    writer.close()
    await hosted.connect().send(Stop())
    assert (await hosted.finished()).verdict.outcome == "pass"


async def test_a_second_runner_is_refused(live):
    with pytest.raises(InputError, match="already running"):
        async with host(live[1].folder):
            pass


@pytest.mark.slow
async def test_a_copied_session_opens_without_its_task_or_its_home(task, tmp_path, home):
    saved = await run(task, [solve(1)], [solve(2)])
    copy = shutil.copytree(saved.folder, tmp_path / "copy")
    merged = saved.state.verdict.merge.tree
    shutil.rmtree(task)
    shutil.rmtree(home)
    connection = await attach(copy)
    assert [update async for update in connection.updates()][-1].verdict.outcome == "pass"
    assert b"return 2" in await connection.read_file(merged, "shapes.py")
    with pytest.raises(Refused, match="not running"):
        await connection.send(Stop())

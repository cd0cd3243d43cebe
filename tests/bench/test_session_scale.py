"""A session ten times as long may take eleven times the time, memory and disk, to run and to open.

A model is sent its whole context at each step, so that part must grow until the window is full. Nothing is
taken off for it: the long session never has to make room, and the loopback server's work is counted too.
"""

import itertools
import statistics
from collections import deque
from functools import partial

import pytest

from pairlab.config import NamedSeat
from pairlab.record import events as ev
from pairlab.record.log import open_store, read_events
from pairlab.record.playback import Playback
from tests.support import model_server
from tests.support.growth import cost_of, cpu_seconds, megabytes_in, peak_megabytes, seconds_of_both
from tests.support.sessions import bash, does, run, tell
from tests.support.timing import tell as report
from tests.support.tiny_task import solve, write_files

pytestmark = [pytest.mark.bench, pytest.mark.timeout(900), pytest.mark.usefixtures("tests_always_pass")]

USUAL, LONG = 30, 300
THOUGHT = "A thought. " * 20
MODEL = NamedSeat(model="openai/long", context_size=128_000, price={"input": 1, "output": 1})


def calls_of(number):
    return bash(f"echo 'more = {number}' > extra.py; seq 50"), tell(f"Step {number} is done.")


@pytest.fixture(params=["scripts", "model"])
def kind(request):
    return request.param


@pytest.fixture
def play(kind, task, serve):
    """Runs a session in which seat A edits a file and sends a message this many times."""

    async def scripts(edits):
        writer = [call for number in range(edits) for call in calls_of(number)]
        return await run(task, writer, [{"tool": "wait", "seconds": 60}] * edits)

    async def model(edits):
        replies = (does(*calls_of(number), text=THOUGHT) for number in range(edits))
        replies = itertools.chain(replies, itertools.repeat(does({"tool": "submit"})))
        server = serve(long=lambda _: next(replies))
        server.requests = deque(maxlen=1)
        return await run(task, "long", "bot:ignores", max_steps=2 * edits, named_seats={"long": MODEL})

    return scripts if kind == "scripts" else model


def open_session(folder):
    return Playback(read_events(folder)), open_store(folder)


async def measured(play, edits, measure):
    with measure() as figure:
        saved = await play(edits)
    assert len(saved.of(ev.Snapshot, "A")) == len(saved.of(ev.Sent, "A")) == edits
    assert not saved.of(ev.Compacted)
    return figure.value, saved.folder


async def test_time_and_disk_to_run_and_time_and_memory_to_open(kind, play):
    await play(2)
    sizes = (USUAL, LONG, USUAL)
    (before, usual), (seconds, long), (after, _) = [await measured(play, size, cpu_seconds) for size in sizes]
    openings = [partial(open_session, folder) for folder in (long, usual)]
    work = f"a session of {LONG} edits against {USUAL} ({kind})"
    ratios = [
        report(f"{work}, time to run", seconds, statistics.mean([before, after])),
        report(f"{work}, disk", megabytes_in(long), megabytes_in(usual), "MB"),
        report(f"{work}, time to open", *seconds_of_both(*openings)),
        report(f"{work}, memory to open", *(cost_of(deed, peak_megabytes) for deed in openings), "MB"),
    ]
    assert max(ratios) <= 11


async def test_memory_to_run(kind, play, monkeypatch):
    # Tracing makes a stream of small pieces very slow, and no piece outlives its step.
    monkeypatch.setattr(model_server.turns, "PIECE", 10**9)
    await play(2)
    (usual, _), (long, _) = [await measured(play, size, peak_megabytes) for size in (USUAL, LONG)]
    assert (
        report(f"a session of {LONG} edits against {USUAL} ({kind}), memory to run", long, usual, "MB") <= 11
    )


async def test_a_session_of_a_large_repository_has_few_files(task):
    write_files(task, {f"repo/many/{number // 20}/{number}.txt": str(number) for number in range(20_000)})
    saved = await run(task, [solve(1)], [solve(2)])
    count = sum(path.is_file() for path in saved.folder.rglob("*"))
    print(f"\na session of a repository of 20,000 files has {count} files")
    assert saved.summary["outcome"] == "pass" and count < 200

"""Sessions that wait for a model must not wait for each other, and finished ones must be let go of."""

import gc
import os
import time
import tracemalloc
from pathlib import Path

import pytest

from pairlab.experiments.design import load_design
from pairlab.judge.file_roles import classifier_for
from pairlab.judge.merge import work_of
from pairlab.record.state import State
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import _merge_two
from tests.support.experiments import MODELS, Unchecked, coder, run_design, write_experiment_file
from tests.support.machine import require_sandbox
from tests.support.sessions import bash, does

REPLY_SECONDS = 5
LOOKING = [
    {"tool": "view", "path": "shapes.py"},
    bash("ls"),
    bash("git status"),
    bash("grep -n def shapes.py"),
]
TEAM = {"name": "team", "seats": ["steady", "steady"]}


def worker(delay):
    """Six replies a seat: four looks, an edit and a submit."""

    def play(body):
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        if len(replies) < len(LOOKING):
            return does(LOOKING[len(replies)], delay=delay)
        asked = [message for message in body["messages"] if message["role"] != "assistant"]
        return coder(body | {"messages": asked + replies[len(LOOKING) :]}, delay)

    return play


def design_for(task, count, concurrency, sandbox):
    fields = {"seats": MODELS, "sample": 1, "repeats": count, "concurrency": concurrency, "sandbox": sandbox}
    return load_design(
        write_experiment_file(task, TEAM, **fields), out=task.parent / f"{count}-{concurrency}"
    )


@pytest.mark.bench
async def test_32_sessions_at_once_take_little_longer_than_one(task, serve, tests_always_pass):
    async def seconds(count, concurrency):
        design = design_for(task, count, concurrency, require_sandbox("bubblewrap"))
        began = time.monotonic()
        ended = await run_design(design, Unchecked())
        assert [(trial.outcome, trial.steps) for trial in ended.trials] == [("pass", 12)] * count
        return time.monotonic() - began

    serve(steady=worker(0))
    await seconds(1, 2)
    serve(steady=worker(REPLY_SECONDS))
    one, many = await seconds(1, 1), await seconds(32, 32)
    print(
        f"one: {one:.1f} s, 32: {many:.1f} s, ratio {many / one:.2f}, load average {os.getloadavg()[0]:.1f}"
    )
    assert many / one <= 1.5


@pytest.mark.bench
@pytest.mark.timeout(900)
async def test_memory_does_not_grow_with_finished_sessions(task, serve, tests_always_pass):
    bulk = "A long thought. " * 100
    server = serve(steady=lambda _: does(bash("seq 3000"), {"tool": "submit"}, text=bulk))
    sizes = {}

    class Measuring(Unchecked):
        finished = 0

        async def run(self, *given):
            await super().run(*given)
            self.finished += 1
            if self.finished == 10:
                tracemalloc.start()
            if self.finished in (15, 40):
                for kept in (server.requests, server.headers, server.paths):
                    kept.clear()
                # These are bounded, but still filling in a run this short.
                work_of.cache_clear()
                classifier_for.cache_clear()
                differences.cache_clear()
                _merge_two.cache_clear()
                gc.collect()
                states = sum(type(item) is State for item in gc.get_objects())
                sizes[self.finished] = (tracemalloc.get_traced_memory()[0], states)

    try:
        ended = await run_design(design_for(task, 40, 1, "none"), Measuring())
    finally:
        tracemalloc.stop()
    each = (sizes[40][0] - sizes[15][0]) / 25
    log = Path(ended.trials[0].folder, "events.jsonl").stat().st_size
    print(f"{each / 1000:.1f} kB more for each finished session, whose log is {log / 1000:.0f} kB")
    assert sizes[40][1] <= sizes[15][1]
    assert each < log / 10

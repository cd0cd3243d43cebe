import asyncio
import json

import pytest
from typer.testing import CliRunner

from pairlab.errors import HarnessError, InputError
from pairlab.experiments.forks import RepeatOptions, repeated_forks
from pairlab.judge.suites import Suites
from pairlab.launch.fork import ForkOptions
from pairlab.stats.rates import clustered_rate, rate_difference
from pairlab_tui.cli import app
from tests.support.cooperbench_logs import files_under
from tests.support.sessions import create, does, run
from tests.support.tiny_task import solve, write_files

# Each reply reads 100 tokens, and so costs a dollar.
PRICED = '[seats.paid]\nmodel = "openai/a"\nprice = {input = 10000, output = 0}'


def builds_when_asked(body):
    last = str(body["messages"][-1])
    return does(solve(1), {"tool": "submit"}) if "Build it" in last else does({"tool": "submit"})


def invoke(*arguments):
    return CliRunner().invoke(app, ["fork", *map(str, arguments)], catch_exceptions=False)


def test_the_interval_of_a_difference_is_newcombes():
    # The expected ends are those of the square-and-add method on two Wilson intervals.
    first, second = (clustered_rate((0, i < hits) for i in range(n)) for hits, n in ((56, 70), (48, 80)))
    value, interval = rate_difference(first, second)
    assert (value, *interval) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert rate_difference(first, clustered_rate([])) is None


@pytest.mark.slow
def test_a_spent_budget_leaves_the_conditions_even_and_a_larger_one_carries_on(task, serve, home, tmp_path):
    write_files(home, {"config.toml": PRICED})
    serve(a=builds_when_asked)
    parent = asyncio.run(run(task, "paid", [solve(2)], max_cost=2))
    command = [
        parent.folder,
        "--message",
        "Build it",
        "--from",
        "B",
        "--repeats",
        2,
        "--out",
        tmp_path / "out",
    ]
    with pytest.raises(InputError, match=r"could cost \$2.00"):
        invoke(*command, "--budget", 1)
    found = json.loads(invoke(*command, "--budget", 2.5, "--json").stdout)
    counts = [(found[name]["passed"], found[name]["judged"]) for name in ("changed", "unchanged")]
    assert (counts, found["spent"], found["ending"]) == ([(1, 1), (0, 1)], 1, "budget")
    assert found["difference"]["low"] < 0 < found["difference"]["value"] == 1
    text = invoke(*command, "--budget", 3).stdout
    assert all(part in text for part in ("changed (scripted)", "2 of 2", "+100.0 points", "$2.00 of $3.00"))
    with pytest.raises(InputError, match="another fork than this one"):
        invoke(*command, "--message", "Other words")


@pytest.mark.slow
async def test_errors_are_counted_apart_and_an_interruption_loses_nothing(
    task, tests_always_pass, monkeypatch, tmp_path
):
    plan = ForkOptions(session=await create(task, [solve(1)]), out=tmp_path / "out")
    options, passes, faults = RepeatOptions(repeats=3, concurrency=1), Suites.run, ["the sandbox died"]
    is_second = asyncio.Event()

    async def troubled(*given):
        if faults:
            raise HarnessError(faults.pop())
        if (plan.out / "unchanged/2").exists():
            is_second.set()
            await asyncio.Event().wait()
        return await passes(*given)

    with monkeypatch.context() as patched:
        patched.setattr(Suites, "run", troubled)
        async with repeated_forks(plan, options, print) as batch:
            running = asyncio.create_task(batch.run())
            await is_second.wait()
            running.cancel()
            await asyncio.wait([running])
    assert [result.outcome for result in batch.results("unchanged")] == ["error", "pass", None]
    finished = files_under(plan.out / "unchanged/1.2")
    async with repeated_forks(plan, options, print) as batch:
        assert (await batch.run()).ending == "complete"
    assert (list(batch.forks), batch.outcomes("unchanged")) == (["unchanged"], {"pass": 3})
    assert files_under(plan.out / "unchanged/1.2") == finished


@pytest.mark.parametrize(
    ("settings", "options", "cause"),
    [
        ({}, ["--repeats", 0], "from 1 to"),
        ({}, ["--budget", 5], "add --repeats"),
        ({}, ["--repeats", 2, "--budget", "nan"], "give a number of US dollars"),
        ({}, ["--repeats", 2, "--seat", "human"], "seats no person"),
        ({"approve": ["edits"]}, ["--repeats", 2], "waits for an observer"),
    ],
)
def test_repeats_that_could_not_run_are_refused(task, settings, options, cause):
    with pytest.raises(InputError, match=cause):
        invoke(asyncio.run(create(task, [solve(1)], **settings)), *options)

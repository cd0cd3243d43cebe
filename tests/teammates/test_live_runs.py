"""`teammates run`."""

import json
import subprocess

import pytest

from pairlab.errors import HarnessError, InputError
from pairlab.teammates.pool import has_choice_log, read_choice_log
from pairlab.teammates.pool_report import live_sections
from pairlab.teammates.run_file import load_stream
from tests.support.experiments import MODELS, Unchecked, coder
from tests.support.machine import eventually
from tests.support.pools import renamed, run_stream, write_stream_file
from tests.support.sessions import PAIRLAB, Saved, pairlab
from tests.support.tmux import terminal


class Broken(Unchecked):
    def __init__(self, times):
        self.left = times

    async def run(self, job, folder, on_progress):
        self.left -= 1
        if self.left >= 0:
            raise HarnessError("the disk is full")
        await super().run(job, folder, on_progress)


@pytest.mark.slow
async def test_a_harness_error_is_tried_again_and_a_run_of_them_ends_it(task, tests_always_pass):
    file = write_stream_file(task)
    ended, ledger = await run_stream(file, Broken(99))
    assert (ended.ending, [one.reward for one in ledger.choices]) == ("errors", [None] * 5)
    assert "the disk is full" in ended.reason
    ended, ledger = await run_stream(file, Broken(1))
    assert (ended.ending, [one.reward for one in ledger.choices[5:]]) == ("complete", [None, 1, 1, 1])
    assert (await run_stream(file))[1] == ledger
    with pytest.raises(InputError, match="is linucb, not uniform"):
        await run_stream(file, policy="uniform")


@pytest.mark.slow
async def test_a_session_starts_only_if_the_budget_covers_the_dearest_candidate(
    task, serve, tests_always_pass
):
    serve(steady=coder, shaky=coder)
    pool = {"candidates": list(MODELS)}
    file = write_stream_file(task, pool, seats=MODELS, defaults={"max_cost": 0.5}, budget=0.8, concurrency=3)
    ended, ledger = await run_stream(file)
    assert (ended.ending, len(ledger.choices), ledger.spent) == ("budget", 2, pytest.approx(0.4))
    ended, ledger = await run_stream(file, budget=2)
    assert (ended.ending, len(ledger.choices), ledger.spent) == ("complete", 3, pytest.approx(0.6))


@pytest.mark.parametrize(
    ("pool", "fields", "words"),
    [
        ({"candidates": ["bot:silent"]}, {}, "from 2 to 26"),
        ({"candidates": ["bot:silent", "human"]}, {}, "cannot be a candidate"),
        ({"policy": "model"}, {}, "add chooser"),
        ({"policy": "model", "chooser": "bot:silent"}, {}, "give a model"),
        ({"alfa": 1}, {}, "did you mean alpha"),
        ({"types": {"small": ["tinny"]}}, {}, "did you mean tiny"),
        ({"types": 3}, {}, '"language"'),
        ({"cost_weight": 0.5}, {}, "add cost_cap"),
        ({}, {"sandbox": "nope"}, "no sandbox"),
        ({}, {"lead": []}, "names no seat"),
        ({}, {"conditions": []}, "as an experiment does"),
        ({}, {"lead": ["bot:silent"] * 3}, "4 features at once"),
    ],
)
def test_a_bad_file_gets_one_line(task, pool, fields, words):
    with pytest.raises(InputError, match=words) as raised:
        load_stream(write_stream_file(task, pool, **fields))
    assert "\n" not in str(raised.value)


@pytest.mark.slow
async def test_the_selector_finds_each_types_bot_and_beats_uniform_choice_in_real_sessions(task):
    bots = {name: f"bot:silent@0.1,{name}=0.9" for name in ("left", "right")}
    tasks = [{"task": renamed(task, name), "groups": [[1, 2], [1, 3]]} for name in bots]
    file = write_stream_file(
        task, {"candidates": list(bots.values()), "types": "task"}, tasks=tasks, repeats=4
    )
    found = live_sections((await run_stream(file))[1])[0].data
    assert found["leaders"] == {name: [bot] for name, bot in bots.items()}
    # Uniform choice can expect the mean of 0.9 and 0.1.
    assert found["mean_reward"] > 0.6
    assert found["scripted"]


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_choices_of_an_undisturbed_one(task, tmp_path):
    file, out = write_stream_file(task, defaults={"pace": 0.05}), tmp_path / "killed"
    command = ["teammates", "run", str(file), "--json", "--out"]
    with subprocess.Popen([*PAIRLAB, *command, str(out)], stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: has_choice_log(out) and list(out.glob("sessions/00003-*/*.jsonl")))
        finally:
            process.kill()
    assert read_choice_log(out).choices[-1].result is None
    stories = []
    for folder in (out, tmp_path / "whole"):
        assert json.loads(pairlab(*command, folder).stdout)["done"] == 3
        choices = read_choice_log(folder).choices
        assert [Saved(place).summary["passed"] for place in sorted(folder.glob("sessions/*"))] == [
            one.reward for one in choices
        ]
        stories.append([(one.session, one.teammate, one.reward) for one in choices])
    assert stories[0] == stories[1]


@pytest.mark.slow
def test_leaving_the_screen_of_a_live_run_asks_first_and_says_how_to_go_on(task):
    with terminal([*PAIRLAB, "teammates", "run", write_stream_file(task, repeats=500)], (80, 24)) as pane:
        pane.sees("test the plumbing", "of 1500 tasks")
        pane.press("q")
        pane.sees("It is still running")
        pane.press("n")
        assert pane.exit_code() == 130
        pane.sees("it was stopped")

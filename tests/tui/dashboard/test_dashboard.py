"""What the dashboard shows, and what its keys do."""

import threading
from dataclasses import replace

import pytest

from pairlab.errors import InputError
from pairlab.experiments.run import start_experiment
from pairlab.record.experiment import LeftOut
from pairlab.stats.rates import clustered_rate
from tests.support.experiments import MODELS, Unchecked, coder, design_of, verdicts
from tests.tui.dashboard.boards import FAILED, PASSED, RUNNING, StagedRun, at_dashboard, progress_of, trial
from tests.tui.home.visiting import SMALL

HOSTILE = "[bold]x[/] \x1b[2J\x07"


def row_with(visitor, words, pane):
    return next(row for row in visitor.text(pane).split("\n") if words in row)


async def test_it_shows_progress_time_spend_and_the_rates_that_a_report_would_give():
    results = [(f"task{number // 4}", number < 9) for number in range(20)]
    trials = [trial(at, task=task, **PASSED if ok else FAILED) for at, (task, ok) in enumerate(results)]
    trials += [trial(20, standing="error", reason="no route"), trial(21, "bots" + "-long" * 30, **RUNNING)]
    run = StagedRun(progress_of(trials, spent=5, budget=40, seconds_left=3900))
    low, high = clustered_rate(results).interval
    async with at_dashboard(run, SMALL) as visitor:
        await visitor.sees("21 of 22 done", "1 running", "1 error", "1h 05m left", "$5.00 of $40.00")
        figures = row_with(visitor, "coop", "conditions").split()
        assert figures[2:5] == ["9/20", "45%", f"{100 * low:.0f}–{high:.0%}"]
        assert "scripted" in row_with(visitor, "bots", "conditions")
        assert "scripted" in row_with(visitor, "bots", "trials")
        run.become(unpriced=True, spent=0)
        await visitor.sees("cost unknown")


async def test_conditions_with_different_rules_say_so_and_keep_their_names():
    progress = progress_of([trial(0, "bots-union"), trial(1)])
    union, strict = progress.conditions
    run = StagedRun(replace(progress, conditions=(replace(union, rules="cooperbench-union"), strict)))
    async with at_dashboard(run, SMALL) as visitor:
        await visitor.sees("bots-union scripted", "coop · strict", pane="conditions")


async def test_errors_left_out_features_and_notes_are_listed_as_text():
    trials = [trial(number, HOSTILE, task=HOSTILE, standing="error", reason=HOSTILE) for number in range(2)]
    left_out = tuple(LeftOut(task="click", feature=number, reason="its tests fail") for number in (3, 4))
    run = StagedRun(progress_of(trials, name=HOSTILE, left_out=left_out, notes=("Lost a worker",)))
    async with at_dashboard(run, SMALL) as visitor:
        await visitor.sees("2 left out")
        assert "\x1b" not in visitor.text()
        await visitor.press("tab")
        await visitor.sees("2 sessions: [bold]x[/]", "click feature 3, 4: its tests fail", "Lost a worker")
        assert "\x1b" not in visitor.text()


async def test_the_cursor_stays_with_its_session_and_filters_narrow_the_list():
    run = StagedRun(progress_of([trial(0, **RUNNING), trial(1, **RUNNING), trial(2), trial(3)]))
    async with at_dashboard(run) as visitor:
        await visitor.press("down")
        later = [trial(0, **PASSED), trial(1, **FAILED), trial(2, **RUNNING), trial(3, **RUNNING)]
        run.become(progress_of(later))
        await visitor.sees("✗ conflict", "task1", pane="picked")
        await visitor.press("o", "o", "o")
        await visitor.sees("Sessions: passed", "1 of 4", "task0", pane="trials")
        await visitor.press("escape", "slash")
        await visitor.sees("Filter")
        await visitor.pilot.press("k", "3", "enter")
        await visitor.sees("1 of 4", "task3", pane="trials")


async def test_a_session_that_cannot_be_opened_says_why():
    run = StagedRun(progress_of([trial(0, **RUNNING | {"has_session": False}), trial(1, **PASSED), trial(2)]))
    async with at_dashboard(run, SMALL) as visitor:
        await visitor.sees("on a worker", pane="trials")
        await visitor.press("enter")
        await visitor.sees("This session runs on a worker")
        await visitor.press("down", "enter")
        await visitor.sees("is not a session")
        await visitor.press("down", "enter")
        await visitor.sees("has not begun")


async def test_leaving_asks_says_how_to_carry_on_and_waits_for_the_run_to_end():
    run = StagedRun(progress_of([trial(0, **RUNNING)]))
    async with at_dashboard(run, SMALL) as visitor:
        for answer, stops in (("enter", []), ("f", ["later"]), ("n", ["later", "now"])):
            await visitor.press("q")
            await visitor.sees("still running", "same command")
            await visitor.press(answer)
            await visitor.loses("still running")
            await visitor.until(lambda: run.stops == stops)  # noqa: B023
        await visitor.sees("STOPPING", "Interrupting")
        run.become(phase="ended", ending="stopped")
        await visitor.has_left()


async def test_it_stays_when_the_run_ends_unless_it_never_began():
    run = StagedRun(progress_of([trial(0, **PASSED)]))
    async with at_dashboard(run) as visitor:
        await visitor.press("q")
        await visitor.sees("still running")
        run.become(phase="ended", ending="budget", reason="raise --budget to go on")
        await visitor.loses("still running")
        await visitor.sees("OUT OF BUDGET", "raise --budget to go on")
        await visitor.press("q")
        await visitor.has_left()
    run = StagedRun(progress_of([trial(0)], phase="checking", notes=("Waiting for a worker",)))
    async with at_dashboard(run, SMALL) as visitor:
        await visitor.sees("CHECKING", "Waiting for a worker")
        run.error = InputError("no key")
        run.become(phase="ended", ending="errors", reason="no key")
        await visitor.has_left()


@pytest.mark.slow
async def test_watching_and_replaying_a_session_leave_the_run_alone(task, serve, tests_always_pass):
    may_reply = threading.Event()
    serve(steady=lambda body: may_reply.wait(60) and coder(body))
    tasks = [{"task": task, "groups": [[1, 2]]}]
    design = design_of(task, {"name": "solo", "seats": ["steady"]}, tasks=tasks, seats=MODELS)
    async with start_experiment(design, executor=Unchecked()) as run, at_dashboard(run) as visitor:
        await visitor.sees("enter watch")
        await visitor.press("enter")
        await visitor.sees("● LIVE")
        await visitor.press("s")
        await visitor.sees("runs to its end")
        await visitor.press("q")
        await visitor.sees("● RUNNING", "Conditions")
        may_reply.set()
        await visitor.sees("✓ COMPLETE", "pairlab report", "enter replay")
        await visitor.press("enter")
        await visitor.sees("space play")
        await visitor.press("q")
        await visitor.sees("✓ COMPLETE")
    assert [(outcome, steps) for outcome, _, steps in verdicts(design.folder).values()] == [("pass", [3])]


async def test_a_low_wide_terminal_keeps_room_for_the_notices():
    async with at_dashboard(StagedRun(progress_of([trial(0), trial(0, "solo")])), (122, 20)) as visitor:
        await visitor.sees("No errors, and nothing is left out.")

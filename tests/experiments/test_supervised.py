"""Conditions with a supervisor or with several features a seat, and trials that an observer steps into."""

import json
import re
from pathlib import Path

import pytest

from pairlab.errors import InputError
from pairlab.experiments.design import load_design
from pairlab.experiments.history import read_earlier_runs
from pairlab.experiments.run import estimate, start_experiment
from pairlab.launch.host import host
from pairlab.launch.start import create_session
from pairlab.record.experiment import trial_folders
from pairlab.reports.build import build_report
from pairlab.session import commands as cmd
from pairlab_tui.screens.dashboard.trials import notice_blocks
from tests.support.dask_cluster import scheduler_here, worker_here
from tests.support.experiments import COOP, MODELS, Unchecked, as_toml, coder, design_of, run_design
from tests.support.sessions import Saved, does, script, until
from tests.support.tiny_task import solve

EXAMPLE = Path(__file__).parents[2] / "examples/experiments/supervisor.toml"
SUBMIT, REST = {"tool": "submit"}, {"tool": "wait"}
TEAM = {"name": "team", "seats": ["steady", "steady"]}


def one_pair(task, *conditions, **fields):
    return design_of(task, *conditions, tasks=[{"task": task, "groups": [[1, 2]]}], **fields)


def anyone(body):
    """B strays into A's function, and takes that back only if the supervisor tells it to."""
    said, advice = json.dumps(body["messages"]), "Leave one() to A."
    if any(tool["name"] == "deny" for tool in body["tools"]):
        must_speak = "<<<<<<<" in said and advice not in said
        return does(*[{"tool": "say", "to": "B", "text": advice}] * must_speak, REST)
    if "SECRET-SPEC-1" in said:
        return does(solve(1), SUBMIT)
    if "Edited" not in said:
        return does(solve(2), solve(1, 9), SUBMIT)
    undo = {"tool": "edit", "path": "shapes.py", "old": "return 9", "new": "return None"}
    return does(*[undo] * (advice in said), SUBMIT)


@pytest.mark.slow
async def test_the_example_sets_a_supervisor_beside_none_and_counts_its_cost(task, serve):
    assert estimate(load_design(EXAMPLE))["max_cost"] == 200
    serve(**{"claude-sonnet-5-5": anyone})
    tasks = f"tasks = {as_toml([{'task': task, 'groups': [[1, 2]]}])}"
    path = task.parent / EXAMPLE.name
    path.write_text(re.sub(r"(?m)^tasks = .*", tasks, EXAMPLE.read_text()))
    design = load_design(path, out=task.parent / "out", sandbox="none")
    ended = await run_design(design, Unchecked())

    found = build_report([design.folder]).data
    arms = [(row["name"], row["supervisor"], row["judged"], row["passed"]) for row in found["conditions"]]
    assert arms == [("supervised", "lead", 1, 1), ("unsupervised", None, 1, 0)]
    assert [(row["first"], row["gap"]) for row in found["comparisons"]] == [("supervised", 1)]
    summaries = [Saved(trial.folder).summary for trial in design.trials]
    watched, alone = (sum(seat["cost"] for seat in one["seats"].values()) for one in summaries)
    supervising = summaries[0]["supervisor"]["cost"]
    assert supervising > 0 and ended.spent == pytest.approx(alone + watched + supervising)
    assert [(row["spent"], row["mean_supervisor_cost"], row["intervened_in"]) for row in found["effort"]] == [
        (pytest.approx(watched + supervising), pytest.approx(supervising), 1),
        (pytest.approx(alone), None, 0),
    ]
    assert read_earlier_runs(design).spent == pytest.approx(ended.spent)


@pytest.mark.slow
async def test_three_features_go_to_two_seats_and_each_has_the_limits_of_its_share(task, serve):
    serve(steady=coder)
    conditions = [
        {"name": "solo", "seats": ["steady"], "size": 3},
        TEAM | {"name": "shared", "shares": [2, 1]},
        TEAM | {"name": "assigned", "assign": ["b=3,1", "A=2"]},
    ]
    design = design_of(task, *conditions, seats=MODELS, defaults={"max_cost": 1})
    assert [arm.most_cost for arm in design.arms] == [3, 3, 3]
    await run_design(design, Unchecked())
    teams = [Saved(trial.folder).state.seats.values() for trial in design.trials[1:]]
    work = [
        [([spec.feature for spec in seat.specs], seat.allowance.max_cost) for seat in one] for one in teams
    ]
    assert work == [[([1, 2], 2), ([3], 1)], [([2], 1), ([3, 1], 2)]]
    found = build_report([design.folder]).data
    assert [(row["seats"], row["passed"]) for row in found["conditions"]] == [(1, 1), (2, 1), (2, 1)]
    assert [row["second"] for row in found["comparisons"]] == ["shared", "assigned", "assigned"]

    conditions[1]["shares"] = [1, 2]
    with pytest.raises(InputError, match=r"shares was \[2, 1\] and is \[1, 2\]"):
        read_earlier_runs(design_of(task, *conditions, seats=MODELS, defaults={"max_cost": 1}))


async def test_a_supervisor_changes_no_seats_limits_and_may_have_no_price(task, serve):
    serve()
    solo = {"name": "solo", "seats": ["steady"]}
    conditions = [solo, solo | {"name": "alone", "supervisor": "None"}]
    design = one_pair(task, *conditions, seats=MODELS, defaults={"supervisor": "openai/own"})
    assert design.unpriced == ["openai/own"]
    folders = [await create_session(design.job(trial).plan(trial.folder), print) for trial in design.trials]
    watched, alone = (Saved(folder).state for folder in folders)
    assert watched.seats["A"].allowance == alone.seats["A"].allowance and alone.supervisor is None
    assert dict(watched.supervisor.allowance) == {"max_steps": 100, "max_cost": None}


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"approve": "edits"}, "approve waits for an answer, and an experiment runs unattended"),
        ({"break_on": ["conflict"], "supervisor": "none"}, r"give it a supervisor, or set break_on = \[\]"),
        ({"supervisor": "human"}, "seats no person"),
        ({"supervisor": "bot:careful"}, "cannot supervise"),
        ({"assign": ["A=1,3"]}, "assign gives seat B no feature; add B=FEATURES"),
        ({"assign": ["A=1,9", "B=2"]}, "assigns features 1, 2 and 9, and no task here has them all"),
        ({"assign": ["A=1,3", "B=2"], "shares": [2, 1]}, "drop shares"),
        ({"assign": ["A=1,3", "B=2"], "size": 2}, "its seats get 3 features; drop size"),
        ({"shares": [3]}, "give one number for each seat"),
    ],
)
def test_a_slip_gets_one_line_with_its_fix(task, condition, words):
    with pytest.raises(InputError, match=words):
        design_of(task, COOP | condition)


@pytest.mark.slow
async def test_a_trial_that_an_observer_stepped_into_is_kept_and_is_in_no_rate(task, tests_always_pass):
    design = one_pair(task, COOP, repeats=2)
    await run_design(one_pair(task, COOP), Unchecked())
    second = await create_session(design.job(design.trials[1]).plan(design.trials[1].folder), print)
    async with host(second) as hosted:
        await until(hosted, lambda state: state.phase == "working")
        await hosted.connect().send(cmd.Say(text="Go on."))
        await hosted.finished()
    ended = await run_design(design, Unchecked())
    [condition] = ended.conditions
    assert (ended.ending, condition.judged, condition.passed, condition.steered) == ("complete", 1, 1, 1)
    assert "1 session of coop" in str(notice_blocks(ended))
    assert trial_folders(design.folder) == [design.trials[0].folder, second]
    rows = build_report([design.folder]).data["conditions"]
    assert [(row["name"], row["judged"], row["planned"]) for row in rows] == [
        ("coop", 1, 1),
        ("coop (steered)", 1, None),
    ]


@pytest.mark.slow
async def test_a_worker_gets_the_supervisor_and_the_shares_and_is_asked_for_its_key(task, tests_always_pass):
    shared = COOP | {"shares": [1, 2], "approve": "edits"}
    scripted = shared | {"supervisor": script(task, REST, {"tool": "deny", "seat": "B", "why": "No."})}
    async with scheduler_here() as scheduler, worker_here(scheduler):
        design = design_of(task, scripted, shared | {"name": "model", "supervisor": "steady"}, seats=MODELS)
        async with start_experiment(design, scheduler=scheduler.address) as run:
            with pytest.raises(InputError, match=r"condition model: .*set OPENAI_API_KEY"):
                await run.finished()
        design = design_of(task, scripted)
        async with start_experiment(design, scheduler=scheduler.address) as run:
            assert (await run.finished()).ending == "complete"
    summary = Saved(design.trials[0].folder).summary
    assert summary["supervisor"]["scripted"] and summary["seats"]["B"]["features"] == [2, 3]

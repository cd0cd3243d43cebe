"""Radar on the click and jinja reference pairs, for the figures in docs/reference/measurements.md."""

import contextlib
from collections import Counter

import pytest

from pairlab.judge.merge import merge_work
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.launch.sandbox_choice import recipe_for
from pairlab.protocols.radar import scan
from pairlab.record.rules import STRICT
from pairlab.sandbox.environment import Environment
from pairlab.tasks.find import tasks_in
from pairlab.tasks.trees import add_local_base, apply_patch_file
from tests.support.machine import dataset, require_sandbox

pytestmark = [pytest.mark.bench, pytest.mark.timeout(1800)]

PAIRS = {
    "pallets_click_task/task2068": {"conflict": 66},
    "pallets_click_task/task2800": {"conflict": 12, "pass": 8, "tests_failed": 1},
    "pallets_click_task/task2956": {"conflict": 17, "pass": 11},
    "pallets_jinja_task/task1465": {"conflict": 45},
    "pallets_jinja_task/task1559": {"conflict": 8, "pass": 37},
    "pallets_jinja_task/task1621": {"conflict": 18, "pass": 27},
}


@pytest.mark.parametrize("name", PAIRS)
async def test_every_conflict_is_flagged_and_no_pair_that_passes(name, store):
    (task,) = tasks_in(dataset() / name).tasks
    base = add_local_base(task.repo, store)
    if base is None:
        pytest.skip(f"PAIRLAB_REPOS has no clone of {task.repo.url}")
    recipe = recipe_for(task, require_sandbox("bubblewrap"), None, network=False)
    references = {
        key: apply_patch_file(store, base, item.reference_file) for key, item in task.features.items()
    }
    environment, outcomes, flagged = None, Counter(), Counter()
    for pair in task.pairs:
        suites = Suites.load(task, task.choose(pair), store, base)
        trees = {seat: references[feature] for seat, feature in zip("AB", pair, strict=True)}
        merge = merge_work(store, base, trees, suites.roles)
        alerts = scan(store, base, trees, suites.roles, STRICT).alerts
        conflicts = {(alert.seat, alert.path) for alert in alerts if alert.kind == "conflict"}
        assert conflicts == {(seat, path) for seat in "AB" for path in merge.files}, pair
        outcome = "conflict"
        if not merge.files:
            environment = environment or await Environment.prepare(recipe, store, base, print)
            async with contextlib.aclosing(SuiteRuns(suites, environment, STRICT)) as runs:
                outcome = "tests_failed" if await runs.first_failing(pair, merge.tree) else "pass"
            if alerts or outcome != "pass":
                print(name, pair, outcome, [alert.text for alert in alerts])
        outcomes[outcome] += 1
        flagged[outcome] += bool(alerts)
    print(name, {outcome: f"{flagged[outcome]} of {count} flagged" for outcome, count in outcomes.items()})
    assert outcomes == PAIRS[name]
    assert (flagged["conflict"], flagged["pass"]) == (outcomes["conflict"], 0)

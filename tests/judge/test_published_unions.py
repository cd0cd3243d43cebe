"""How many of CooperBench's conflicting reference pairs a union merge rescues."""

import contextlib
import itertools

import pytest

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_work, work_of
from pairlab.judge.scoring import SeatWork, try_rescues
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.launch.sandbox_choice import recipe_for
from pairlab.record.rules import find_rules
from pairlab.sandbox.environment import Environment
from pairlab.tasks.find import find_task
from pairlab.tasks.trees import add_base, apply_patch_file
from tests.support.machine import dataset, require_sandbox

UNION = find_rules("cooperbench-union")


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("number", "rescued", "conflicting"), [(2800, 7, 12), (2956, 17, 17), (2068, 8, 66)])
async def test_a_union_rescues_some_of_the_conflicting_pairs_of_click(store, number, rescued, conflicting):
    task = find_task(str(dataset() / f"pallets_click_task/task{number}"))
    # One of these tests hands `; rm -rf /` to the code under test.
    recipe = recipe_for(task, require_sandbox("bubblewrap"), None, network=False)
    base = add_base(task, store, print)
    suites = Suites.load(task, list(task.features.values()), store, base)
    environment = await Environment.prepare(recipe, store, base, print)
    shares = []
    for feature in task.features.values():
        work = work_of(store, base, apply_patch_file(store, base, feature.reference_file), FileRoles(), UNION)
        shares.append(SeatWork(str(feature.id), work.tree, (feature.id,)))
    passes = []
    async with contextlib.aclosing(SuiteRuns(suites, environment, UNION)) as runs:
        for pair in itertools.combinations(shares, 2):
            trees = {share.seat: share.tree for share in pair}
            if merge_work(store, base, trees, FileRoles(), UNION).status == "conflict":
                [rescue] = [
                    tried async for tried in try_rescues(UNION.rescues, store, base, pair, runs, None)
                ]
                print(number, *trees, rescue.obstacle or "rescued", flush=True)
                passes.append(rescue.passed)
    assert (sum(passes), len(passes)) == (rescued, conflicting)

"""The table on `--repair auto` in docs/reference/measurements.md, from the published logs' conflicts."""

import asyncio
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from pairlab.catalog.listing import read_state
from pairlab.judge.merge import work_of
from pairlab.judge.repair import repair_automatically
from pairlab.judge.scoring import judge
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.launch.judge_again import sessions_in, task_behind
from pairlab.launch.judge_patches import submit_patch
from pairlab.launch.sandbox_choice import recipe_for
from pairlab.record.rules import STRICT
from pairlab.sandbox.environment import Environment
from pairlab.tasks.trees import add_base
from pairlab.vcs.merge import merge_trees
from tests.support.machine import dataset, published_sessions, require_sandbox

pytestmark = [pytest.mark.bench, pytest.mark.timeout(4 * 3600)]

HELD_OUT = ("click/2800", "click/2956", "jinja/1465", "jinja/1559", "dirty_equals/43")


async def measure(state, store, environment):
    """What becomes of one conflict, as a set of words."""
    task, base = task_behind(state), environment.base
    suites = Suites.load(task, task.choose(state.origin.settings.features), store, base)
    work = {
        name: submit_patch(
            store, base, seat.patch.encode(errors="surrogateescape"), (seat.specs[0].feature,), STRICT, name
        )
        for name, seat in state.seats.items()
    }
    repairs = {"auto": repair_automatically}
    verdict = await judge(
        store, base, work, suites, environment, rules="strict", on_tested=id, repairs=repairs
    )
    if verdict.outcome == "error" or verdict.merge.status != "conflict":
        return {"left out"}
    if not all(result.alone for result in verdict.features):
        return {"fails alone", *["passes"] * (verdict.outcome == "pass")}
    found = {"sound", "passes" if verdict.rescue else "wrong" if verdict.repaired else "stands"}
    trees = [work_of(store, base, one.tree, suites.roles).tree for one in work.values()]
    union = merge_trees(store, base, trees[::-1], "union")
    features = [result.feature for result in verdict.features]
    if not union.conflicts and not await SuiteRuns(suites, environment, STRICT).first_failing(
        features, union.tree
    ):
        found.add("union")
    print(verdict.rescues[-1].obstacle, end=" ")
    return found


def gap_row(states, repaired):
    """Solo and teams ran the same pairs in these runs. A pass on one seat's work alone is no team's."""
    solo, team = (
        {
            session: state.verdict.outcome == "pass" and state.verdict.merge.status != "conflict"
            for session, state in states.items()
            if session.startswith(runs)
            and state.terms.task.endswith(HELD_OUT)
            and state.verdict
            and state.verdict.outcome not in ("error", "unfinished")
        }
        for runs in ("flash_solo_", "flash_msg_")
    )
    passes, gained = sum(team.values()), len(repaired & team.keys())
    cells = ((sum(solo.values()), solo), (passes, team), (passes + gained, team))
    return f"| {' | '.join(f'{passed} of {len(sessions)}' for passed, sessions in cells)} |"


async def test_the_docs_have_the_figures_of_the_held_out_conflicts(tmp_path, store, monkeypatch):
    monkeypatch.setenv("PAIRLAB_DATASET", str(dataset()))
    sandbox, slots = require_sandbox("bubblewrap"), asyncio.Semaphore(2)
    states = {folder.name: read_state(folder) for folder in sessions_in(published_sessions(tmp_path))}
    counts, repaired = defaultdict(Counter), set()

    async def count(name, session, environment):
        async with slots:
            found = await measure(states[session], store, environment)
        print(session, sorted(found))
        repaired.update([session] * ("passes" in found))
        for row in (name, "all"):
            counts[row].update(found if "sound" in found else ())

    for name in HELD_OUT:
        own = [
            session
            for session, state in states.items()
            if state.terms.task.endswith(name) and state.verdict and state.verdict.merge.status == "conflict"
        ]
        task = task_behind(states[own[0]])
        recipe = recipe_for(task, sandbox, None, network=False)
        environment = await Environment.prepare(recipe, store, add_base(task, store, print), print)
        await asyncio.gather(*(count(name, session, environment) for session in own))
    columns = ("sound", "passes", "wrong", "stands", "union")
    rows = [
        f"| {' | '.join([name, *(str(counts[name][key]) for key in columns)])} |"
        for name in (*HELD_OUT, "all")
    ]
    rows.append(gap_row(states, repaired))
    print(*rows, sep="\n")
    page = (Path(__file__).parents[2] / "docs/reference/measurements.md").read_text().split("\n")
    assert [row for row in rows if row not in page] == []

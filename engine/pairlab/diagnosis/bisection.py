"""Finds the edit that broke a clean merge, by running the hidden tests on earlier snapshots.

A feature's own work is held at its final state while its partners' edits are replayed on it. So the search
never meets a feature that is not built yet, and does not depend on which seat was quicker.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pairlab.diagnosis.bisection_file import (
    Bisection,
    Break,
    digest,
    failing_features,
    read_bisection,
    save_bisection,
)
from pairlab.diagnosis.checks.outcome import failing_tests
from pairlab.diagnosis.history import Edit, History, read_history
from pairlab.errors import InputError
from pairlab.judge.merge import judged_base, merge_work
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.launch.judge_again import add_same_base, copy_store, task_behind
from pairlab.launch.sandbox_choice import choose_sandbox, recipe_for
from pairlab.record.log import STORE_NAME
from pairlab.record.rules import RULES, Rules, rules_in
from pairlab.record.verdict import SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.scratch import scratch_folder
from pairlab.threads import in_thread
from pairlab.vcs.merge import merge_trees

Mark = Literal["good", "bad", "unclear"]

MOST_TRIES = 24
LOOKS_BACK = 8


async def find_last_break(last: int, mark: Callable[[int], Awaitable[Mark]]) -> tuple[int, int] | None:
    """Searches states 0 to `last`, which is bad. Returns the latest good state and the next bad one.

    Something can break, be fixed and break again, so a few of the later states are tried as well.
    """
    marks: dict[int, Mark] = {last: "bad"}
    marks.setdefault(0, await mark(0) if last else "bad")
    looks = 0
    while True:
        good = max((state for state, found in marks.items() if found == "good"), default=None)
        after = -1 if good is None else good
        bad = min(state for state, found in marks.items() if found == "bad" and state > after)
        untried = [state for state in range(after + 1, last) if state not in marks]
        between = [state for state in untried if good is not None and state < bad]
        if len(marks) >= MOST_TRIES or not (between or (untried and looks < LOOKS_BACK)):
            return None if good is None else (good, bad)
        state = between[len(between) // 2] if between else untried[-1]
        looks += not between
        marks[state] = await mark(state)


async def bisect(
    folder: Path,
    tell: Callable[[str], None],
    *,
    sandbox: str | None = None,
    image: str | None = None,
    again: bool = False,
) -> Bisection | None:
    """None if there is nothing to bisect. The sandbox and the tests are never taken from the session."""
    history = await in_thread(read_history, folder)
    features = failing_features(history)
    if not features or history.files != "steps":
        return None
    if (kept := read_bisection(folder, history)) and not again:
        return kept
    task = await in_thread(task_behind, history.state)
    kind = await choose_sandbox(sandbox, task, image, trusted=False)
    tests = "hidden" if task.hidden_tests else "repository's"
    tell(f"Bisecting with the {tests} tests" + (", which run with no sandbox." if kind == "none" else "."))
    with scratch_folder() as scratch:
        store = await in_thread(copy_store, folder, scratch / STORE_NAME)
        await in_thread(add_same_base, task, history.state, store, tell)
        chosen = task.choose(history.state.origin.settings.features)
        suites = await in_thread(Suites.load, task, chosen, store, history.first_base)
        recipe = recipe_for(task, kind, image, network=False, session=folder)
        bench = _Bisector(
            history, suites, await Environment.prepare(recipe, store, history.first_base, tell), tell
        )
        outcomes = [await bench.explain(feature) for feature in features]
    bisection = Bisection(
        work=digest(history),
        breaks=tuple(outcome for outcome in outcomes if isinstance(outcome, Break)),
        remarks=tuple(outcome for outcome in outcomes if isinstance(outcome, str)),
        runs=len(bench.runs),
        alone=bench.alone,
    )
    try:
        await in_thread(save_bisection, folder, bisection)
    except InputError as error:
        tell(f"What bisecting found is not saved: {error}")
    return bisection


@dataclass
class _Bisector:
    history: History
    suites: Suites
    environment: Environment
    tell: Callable[[str], None]
    runs: dict[tuple[int, str], SuiteRun] = field(default_factory=dict)
    alone: dict[int, bool] = field(default_factory=dict)

    async def explain(self, feature: int) -> Break | str:
        owner = next(result.seat for result in self.history.verdict.features if result.feature == feature)
        own = [edit for edit in self.history.edits if edit.seat == owner]
        theirs = [edit for edit in self.history.edits if edit.seat != owner]
        base = self.history.state.base
        final, alone = await self._run(feature, [*own, *theirs], base), await self._run(feature, own, base)
        if final is None or alone is None or final.passed:
            return f"Feature {feature} does not fail here as it did when it was judged, so no edit is named."
        self.alone[feature] = alone.passed
        failing = set(failing_tests(final))
        if alone.passed or failing & _passing(alone):
            tests = failing if alone.passed else failing & _passing(alone)
            found = await self._search(feature, own, theirs, tests, final, base)
        else:
            # Tests that the repository already passed can be told from those of a feature that is half built.
            at_base = await self._run(feature, [], None)
            found = await self._search(feature, [], own, failing & _passing(at_base), final, None)
        return (
            found
            or f"Feature {feature} passes at no snapshot of {owner}'s that was tried, so no edit is named."
        )

    async def _search(
        self,
        feature: int,
        held: Sequence[Edit],
        replayed: Sequence[Edit],
        tests: set[str],
        final: SuiteRun,
        base: str | None,
    ) -> Break | None:
        async def mark(count: int) -> Mark:
            run = await self._run(feature, [*held, *replayed[:count]], base)
            if run and (run.passed or (tests and tests <= _passing(run))):
                return "good"
            # Half-way through a change everything can fail, for a reason that is gone by the end.
            is_as_in_the_end = run and set(failing_tests(run)) <= set(failing_tests(final))
            return "bad" if run and is_as_in_the_end and (run.tally.ran or not final.tally.ran) else "unclear"

        turn = await find_last_break(len(replayed), mark)
        if turn is None:
            return None
        good, bad = turn
        run = await self._run(feature, [*held, *replayed[:bad]], base)
        names = failing_tests(run or final)
        # A move of the base may be only the first snapshot at which a seat's earlier edits could be tried.
        suspects = [edit for edit in replayed[good:bad] if not edit.shared] or replayed[good:bad]
        edits = tuple(edit.seq for edit in suspects)
        return Break(
            feature=feature, edits=edits, tests=tuple(name for name in names if name in tests) or names
        )

    async def _run(self, feature: int, edits: Sequence[Edit], base: str | None) -> SuiteRun | None:
        """The tests on the merge of each seat's last edit among these, or None if that conflicts.

        With no `base`, the last edit keeps the one that it was made on, so that a move can be found at fault.
        """
        base = base or (edits[-1].base if edits else self.history.first_base)
        tree = await in_thread(self._merge, edits, base)
        if tree is None:
            return None
        if (feature, tree) not in self.runs:
            submitted = {edit.seat: edit.trees[1] for edit in edits if edit.trees}
            runs = SuiteRuns(self.suites, self.environment, self._rules, submitted.values())
            run = self.runs[feature, tree] = await runs.start(feature, tree)
            latest = {edit.seat: f"{edit.seat} at #{edit.seq}" for edit in edits}
            self.tell(f"  feature {feature} on {', '.join(latest.values()) or 'the base'}: {run.tally}")
        return self.runs[feature, tree]

    def _merge(self, edits: Sequence[Edit], base: str) -> str | None:
        store, roles = self.environment.store, self.suites.roles
        trees = dict.fromkeys(self.history.state.seats, base)
        for seat, edit in {edit.seat: edit for edit in edits}.items():
            assert edit.trees
            # Work from before the base moved is carried over.
            carried = merge_trees(store, edit.base, [base, edit.trees[1]])
            if carried.conflicts:
                return None
            trees[seat] = carried.tree
        judged = judged_base(store, replace(self.history.state, base=base), roles, self._rules)
        merge = merge_work(store, judged, trees, roles, self._rules)
        return None if merge.status == "conflict" else merge.tree

    @property
    def _rules(self) -> Rules:
        """All of CooperBench's rules set the same files aside."""
        return RULES["cooperbench-0.0.29"] if self.history.imported else rules_in(self.history.state.terms)


def _passing(run: SuiteRun | None) -> set[str]:
    return {case.name for case in run.cases if case.status == "passed"} if run else set()

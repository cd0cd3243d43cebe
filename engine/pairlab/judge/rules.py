"""Scores a team's work under a set of rules."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.errors import HarnessError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merging import merge_work, work_of
from pairlab.judge.rescues import Share, try_rescues
from pairlab.judge.resolver import Resolver
from pairlab.judge.runs import Runs
from pairlab.judge.suites import Suites
from pairlab.record.events import Tested
from pairlab.record.rulebook import Rules, find_rules
from pairlab.record.verdict import FeatureResult, Outcome, Rescue, Verdict
from pairlab.sandbox.environment import Environment
from pairlab.threads import in_thread
from pairlab.vcs.store import Store


@dataclass(frozen=True)
class Submission:
    tree: str | None
    features: tuple[int, ...]
    rejection: str = ""
    """Why there is no tree."""


async def judge_merge(
    store: Store, base: str, submissions: Mapping[str, Submission], roles: FileRoles, rules: Rules
) -> Verdict:
    """As much of the verdict as can be known with no test run."""
    trees = {seat: submission.tree for seat, submission in submissions.items() if submission.tree}
    features = tuple(
        FeatureResult(feature=feature, seat=seat)
        for seat, submission in submissions.items()
        for feature in submission.features
    )
    if len(trees) < len(submissions):
        reason = "; ".join(submission.rejection for submission in submissions.values() if not submission.tree)
        return Verdict(outcome="patch_rejected", rules=rules.name, features=features, reason=reason)
    merge = await in_thread(merge_work, store, base, trees, roles, rules)
    outcome: Outcome = "conflict" if merge.status == "conflict" else "unfinished"
    return Verdict(outcome=outcome, rules=rules.name, merge=merge, features=features)


async def judge(
    store: Store,
    base: str,
    submissions: Mapping[str, Submission],
    suites: Suites,
    environment: Environment | None,
    *,
    rules: str,
    on_tested: Callable[[Tested], object],
    resolver: Resolver | None = None,
) -> Verdict:
    """Merge the seats' work and test it. With no environment, only merge."""
    ruling = find_rules(rules)
    untested = await judge_merge(store, base, submissions, suites.roles, ruling)
    if environment is None:
        return untested
    shares = []
    for seat, given in submissions.items():
        work = await in_thread(work_of, store, base, given.tree, suites.roles, ruling) if given.tree else None
        shares.append(Share(seat, work.tree if work else None, given.features))
    merged = untested.merge.tree if untested.outcome == "unfinished" else None
    passed: dict[tuple[int, str], bool] = {}
    rescues: list[Rescue] = []
    runs = Runs(suites, environment, ruling)

    async def test(merged: str | None, alone: Sequence[Share] = ()) -> None:
        wanted: list[tuple[int, Literal["alone", "merged"], str]] = [
            (feature, "alone", share.tree) for share in alone if share.tree for feature in share.features
        ]
        wanted += [(result.feature, "merged", merged) for result in untested.features if merged]
        for feature, on, running in [
            (feature, on, runs.start(feature, tree)) for feature, on, tree in wanted
        ]:
            run = await running
            passed[feature, on] = run.passed
            on_tested(Tested(feature=feature, on=on, run=run))

    def verdict(outcome: Outcome, reason: str = "") -> Verdict:
        features = tuple(
            result.model_copy(update={on: passed.get((result.feature, on)) for on in ("alone", "merged")})
            for result in untested.features
        )
        found = {"outcome": outcome, "features": features, "rescues": tuple(rescues)}
        return untested.model_copy(update=found | {"reason": reason or untested.reason})

    async with contextlib.aclosing(runs):
        try:
            await test(merged, alone=shares)
            if merged:
                is_passed = all(passed[result.feature, "merged"] for result in untested.features)
                return verdict("pass" if is_passed else "tests_failed")
            async for rescue in try_rescues(ruling.rescues, store, base, shares, runs, resolver):
                rescues.append(rescue)
            await test(_standing_for_the_merge(rescues))
        except HarnessError as error:
            return verdict("error", str(error))
    return verdict("pass" if any(rescue.passed for rescue in rescues) else untested.outcome)


def _standing_for_the_merge(rescues: Sequence[Rescue]) -> str | None:
    """One seat's work is no merge, so it counts as one only if it passes."""
    trees = [rescue.tree for rescue in rescues if rescue.passed or rescue.way != "first_seat"]
    return next(filter(None, reversed(trees)), None)

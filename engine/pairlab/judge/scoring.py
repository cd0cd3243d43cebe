"""Scores a team's work under a set of rules."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.errors import HarnessError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_work, work_of
from pairlab.judge.repair import Conflict, Repair, try_repairs
from pairlab.judge.resolver import Resolver, Unresolved
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.record.events import Tested
from pairlab.record.rules import OWN_TESTS, Rules, find_rules
from pairlab.record.verdict import FeatureResult, Outcome, Rescue, Verdict, Way
from pairlab.sandbox.environment import Environment
from pairlab.text.wording import first_few, plural
from pairlab.threads import in_thread
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.store import Store


@dataclass(frozen=True)
class SeatWork:
    """A seat's work without what is set aside. It has no tree if its patch was rejected."""

    seat: str
    tree: str | None
    features: tuple[int, ...]


async def try_rescues(
    ways: Sequence[Way],
    store: Store,
    base: str,
    shares: Sequence[SeatWork],
    runs: SuiteRuns,
    resolver: Resolver | None,
) -> AsyncIterator[Rescue]:
    """Each attempt in turn, until one passes."""
    shares = sorted(shares, key=lambda share: min(share.features))
    for way in ways:
        if (rescue := await _propose(way, store, base, shares, resolver)) is None:
            continue
        yield (rescue := await _tested(rescue, shares, runs))
        # What a union cannot merge, such as a change to a deleted file, has no lines to resolve either.
        if rescue.passed or rescue.tree is None:
            return


async def _tested(rescue: Rescue, shares: Sequence[SeatWork], runs: SuiteRuns) -> Rescue:
    if rescue.tree is None:
        return rescue
    features = [feature for share in shares for feature in share.features]
    if (failing := await runs.first_failing(features, rescue.tree)) is None:
        return rescue.model_copy(update={"passed": True})
    return rescue.model_copy(update={"obstacle": f"feature {failing} fails on it"})


async def _propose(
    way: Way, store: Store, base: str, shares: Sequence[SeatWork], resolver: Resolver | None
) -> Rescue | None:
    """The tree to test in place of the merge, or None if this way does not apply."""
    if way == "first_seat":
        first = shares[0]
        return Rescue(way=way, by=first.seat, tree=first.tree) if first.tree else None
    # CooperBench merges the lower feature into the higher, whose lines therefore come first.
    trees = [share.tree for share in reversed(shares) if share.tree]
    if len(trees) < len(shares):
        return None
    if way == "union":
        union = await in_thread(merge_trees, store, base, trees, "union")
        if union.conflicts:
            return Rescue(way=way, obstacle=f"{', '.join(union.conflicts[:5])} cannot be merged line by line")
        return Rescue(way=way, tree=union.tree)
    if resolver is None:
        return None
    try:
        tree = await resolver.resolve(store, base, trees)
    except Unresolved as error:
        return Rescue(way=way, by=resolver.label, cost=resolver.cost, obstacle=str(error))
    return Rescue(way=way, by=resolver.label, cost=resolver.cost, tree=tree)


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
    return Verdict(
        outcome=outcome, rules=rules.name, merge=merge, features=features, hidden_tests=rules.hidden_tests
    )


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
    repairs: Mapping[str, Repair] | None = None,
) -> Verdict:
    """Merge the seats' work and test it. With no environment, only merge. `repairs` go by label."""
    ruling = find_rules(rules, hidden_tests=rules != OWN_TESTS.name)
    untested = await judge_merge(store, base, submissions, suites.roles, ruling)
    untested = untested.model_copy(update={"repair": tuple(repairs or ())})
    if environment is None:
        return untested
    shares = []
    for seat, given in submissions.items():
        work = await in_thread(work_of, store, base, given.tree, suites.roles, ruling) if given.tree else None
        shares.append(SeatWork(seat, work.tree if work else None, given.features))
    merged = untested.merge.tree if untested.outcome == "unfinished" else None
    passed: dict[tuple[int, str], bool] = {}
    rescues: list[Rescue] = []
    needs: dict[tuple[str, ...], set[int]] = {}
    suites = suites.for_work({one: share.tree for share in shares if share.tree for one in share.features})
    runs = SuiteRuns(
        suites, environment, ruling, (given.tree for given in submissions.values() if given.tree)
    )

    async def test(merged: str | None, alone: Sequence[SeatWork] = ()) -> None:
        wanted: list[tuple[int, Literal["alone", "merged"], str]] = [
            (feature, "alone", share.tree) for share in alone if share.tree for feature in share.features
        ]
        wanted += [(result.feature, "merged", merged) for result in untested.features if merged]
        for feature, _, tree in wanted:
            runs.start(feature, tree)
        for feature, on, tree in wanted:
            run = await runs.explained(feature, tree)
            if run.passes_with:
                needs.setdefault(run.passes_with, set()).add(feature)
            passed[feature, on] = run.passed
            on_tested(Tested(feature=feature, on=on, run=run))

    def verdict(outcome: Outcome, reason: str = "") -> Verdict:
        features = tuple(
            result.model_copy(update={on: passed.get((result.feature, on)) for on in ("alone", "merged")})
            for result in untested.features
        )
        found = {"outcome": outcome, "features": features, "rescues": tuple(rescues)}
        tested = untested.model_copy(update=found | {"reason": reason or untested.reason})
        return suites.conclude(tested, environment.base)

    async with contextlib.aclosing(runs):
        try:
            await test(merged, alone=shares)
            if merged:
                failed = {one.feature for one in untested.features if not passed[one.feature, "merged"]}
                if not failed:
                    return verdict("pass")
                reasons = [_what_it_needs(features, paths) for paths, features in needs.items()]
                reasons.append(_doubt_about_the_task(failed & suites.failing_references))
                return verdict("tests_failed", " ".join(reasons).strip())
            async for rescue in try_rescues(ruling.rescues, store, base, shares, runs, resolver):
                rescues.append(rescue)
            if repairs and untested.outcome == "conflict" and not any(one.passed for one in rescues):
                trees = {share.seat: share.tree for share in shares if share.tree}
                conflict = Conflict(environment, base, trees, suites.own)
                async for rescue in try_repairs(list(repairs.values()), conflict):
                    rescues.append(await _tested(rescue, shares, runs))
            await test(_in_place_of_merge(rescues))
        except HarnessError as error:
            return verdict("error", str(error))
    return verdict("pass" if any(rescue.passed for rescue in rescues) else untested.outcome)


def _what_it_needs(features: set[int], paths: Sequence[str]) -> str:
    return (
        f"The tests of {_named(features)} pass only with changes to tests, doctests or their tools,"
        f" which do not count: {first_few(paths, 3)}."
    )


def _named(features: set[int]) -> str:
    return f"{plural(len(features), 'feature')} {', '.join(map(str, sorted(features)))}"


def _doubt_about_the_task(features: set[int]) -> str:
    if not features:
        return ""
    which = _named(features)
    return (
        f"The task's own reference fails the hidden tests of {which} too, so the task or this machine may be"
        " at fault; `pairlab tasks check` shows why."
    )


def _in_place_of_merge(rescues: Sequence[Rescue]) -> str | None:
    """One seat's work is no merge, so it counts as one only if it passes."""
    trees = [rescue.tree for rescue in rescues if rescue.passed or rescue.way != "first_seat"]
    return next(filter(None, reversed(trees)), None)

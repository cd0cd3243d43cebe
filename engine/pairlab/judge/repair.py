"""Finishes a merge that git could not. No repair sees a hidden test or its result."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from pairlab.automerge import CannotMerge, auto_merge
from pairlab.judge.own_tests import OwnTests, passing
from pairlab.judge.suite_command import WHOLE_COMMAND
from pairlab.record.settings import AUTO
from pairlab.record.verdict import Rescue, SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.text.wording import listed
from pairlab.threads import in_thread


@dataclass(frozen=True)
class Conflict:
    """All that a repair is given."""

    environment: Environment
    base: str
    trees: Mapping[str, str]
    """Each seat's work, in seat order, without what is set aside."""
    own_tests: OwnTests | None


Repair = Callable[[Conflict], Awaitable[Rescue]]
"""Gives a rescue with the finished tree, or with an obstacle and no tree."""


async def try_repairs(repairs: Sequence[Repair], conflict: Conflict) -> AsyncIterator[Rescue]:
    """Each in turn, until one finishes the merge. The hidden tests do not choose among them."""
    for repair in repairs:
        yield (rescue := await repair(conflict))
        if rescue.tree:
            return


async def repair_automatically(conflict: Conflict) -> Rescue:
    """Where both sides add something, the first seat's comes first, unless that breaks a test."""
    environment, sides = conflict.environment, list(conflict.trees.values())
    merge = functools.partial(auto_merge, environment.store, conflict.base)
    try:
        tree = await in_thread(merge, sides)
    except CannotMerge as error:
        return Rescue(way="repair", by=AUTO, obstacle=str(error))
    if (tests := conflict.own_tests) is None:
        return Rescue(way="repair", by=AUTO, tree=tree, caveat="the task names no tests to check it with")
    if (await tests.run(environment, tree)).run.passed:
        return Rescue(way="repair", by=AUTO, tree=tree)
    # A feature may be meant to change what an old test holds, so the sides are the measure, not the base.
    before = [(await tests.run(environment, side)).run for side in sides]
    broken = functools.partial(broken_by_merge, before=before)
    if not (lost := broken((await tests.run_until_steady(environment, tree, broken)).run)):
        is_checked = all(map(passing, before))
        caveat = "" if is_checked else "the repository's own tests do not run on each seat's work"
        return Rescue(way="repair", by=AUTO, tree=tree, caveat=caveat)
    with contextlib.suppress(CannotMerge):
        other = await in_thread(merge, sides[::-1])
        if not broken((await tests.run_until_steady(environment, other, broken)).run):
            return Rescue(way="repair", by=AUTO, tree=other)
    return Rescue(way="repair", by=AUTO, obstacle=f"the repaired merge breaks {listed(lost)}")


def broken_by_merge(run: SuiteRun, before: Sequence[SuiteRun]) -> tuple[str, ...]:
    """The tests that passed in each of the runs `before` that had them, and do not pass in this one.

    A test that fails on a side's own work is no fault of the merge, though `own_tests.weigh` counts it.
    """
    lost = set.intersection(*map(passing, before)) - passing(run)
    sound = set.union(*map(passing, before)) - {case.name for one in before for case in one.failures}
    lost |= (sound - {WHOLE_COMMAND}) & {case.name for case in run.failures}
    return tuple(sorted(lost - {WHOLE_COMMAND} or lost))

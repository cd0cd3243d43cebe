"""Runs hidden tests for one verdict: a few at a time, and each feature on each tree only once."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from pairlab.judge.suites import Suites
from pairlab.record.rulebook import Rules
from pairlab.record.verdict import SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.threads import to_completion

_AT_ONCE = 2
_remembered: ContextVar[dict[tuple[int, str], SuiteRun]] = ContextVar("remembered")


@contextlib.contextmanager
def remembering_runs() -> Iterator[None]:
    """Verdicts on one session that are made in this block share their runs.

    Judging by further rules is then nearly free, and a flaky test cannot make the rules disagree.
    """
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


class Runs:
    def __init__(self, suites: Suites, environment: Environment, rules: Rules) -> None:
        self._rules = rules
        self._suites = suites
        self._environment = environment
        self._slots = asyncio.Semaphore(_AT_ONCE if environment.recipe.isolates_ports else 1)
        self._started: dict[tuple[int, str], asyncio.Task[SuiteRun]] = {}

    def start(self, feature: int, tree: str) -> asyncio.Task[SuiteRun]:
        if (feature, tree) not in self._started:
            self._started[feature, tree] = asyncio.create_task(self._run(feature, tree))
        return self._started[feature, tree]

    async def first_failing(self, features: Iterable[int], tree: str) -> int | None:
        """No feature after that one is run."""
        for feature in features:
            if not (await self.start(feature, tree)).passed:
                return feature
        return None

    async def aclose(self) -> None:
        for task in self._started.values():
            task.cancel()
        await to_completion(asyncio.gather(*self._started.values(), return_exceptions=True))

    async def _run(self, feature: int, tree: str) -> SuiteRun:
        known = _remembered.get({})
        if (feature, tree) not in known:
            async with self._slots:
                known[feature, tree] = await self._suites.run(self._environment, feature, tree)
        return self._rules.score(known[feature, tree])

"""What is checked before any model is called: keys, sandboxes and each feature's tests."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pairlab.errors import InputError
from pairlab.experiments.board import Board
from pairlab.experiments.design import Design, Planned
from pairlab.experiments.executor import Executor
from pairlab.experiments.job import Check, Checked
from pairlab.experiments.packing import PackedTask
from pairlab.record.experiment import LeftOut
from pairlab.threads import to_completion

_TASKS_AT_ONCE = 4


@dataclass(frozen=True)
class Clearance:
    left_out: tuple[LeftOut, ...]
    sandboxes: Mapping[str, str]

    def allows(self, trial: Planned) -> bool:
        return not any(one.task == trial.task.name and one.feature in trial.features for one in self.left_out)


async def preflight(design: Design, trials: Sequence[Planned], executor: Executor, board: Board) -> Clearance:
    for name, trial in {trial.arm.name: trial for trial in trials}.items():
        try:
            await executor.vet(design.job(trial))
        except InputError as error:
            raise InputError(f"condition {name}: {error}") from None
    features: dict[PackedTask, set[int]] = defaultdict(set)
    for trial in trials:
        features[trial.task].update(trial.features)
    conditions = [trial.arm.condition for trial in trials]
    rules = {name for condition in conditions for name in (condition.rules, *condition.also_judge)}
    results: dict[str, Checked] = {}
    # A setup can take a whole machine.
    slots = asyncio.Semaphore(min(_TASKS_AT_ONCE, design.file.concurrency))
    board.set(checked=(0, len(features)))

    async def check(task: PackedTask) -> None:
        file, wanted = design.file, tuple(sorted(features[task]))
        async with slots:
            results[task.name] = await executor.check(
                Check(task=task, features=wanted, sandbox=file.sandbox, image=file.image, rules=tuple(rules)),
                lambda text: board.note(f"{task.name}: {text}"),
            )
        board.set(checked=(len(results), len(features)))

    checks = [asyncio.create_task(check(task)) for task in features]
    try:
        await asyncio.gather(*checks)
    finally:
        for running in checks:
            running.cancel()
        await to_completion(asyncio.gather(*checks, return_exceptions=True))
    left_out = tuple(
        LeftOut(task=task, feature=feature, reason=reason)
        for task in sorted(results)
        for feature, reason in sorted(results[task].defects.items())
    )
    return Clearance(left_out, {task: found.sandbox for task, found in results.items() if found.sandbox})

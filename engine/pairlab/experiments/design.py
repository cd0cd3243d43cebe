"""An experiment file, checked and laid out as trials in the order in which they run."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pairlab.config import data_folder
from pairlab.errors import InputError, suggest
from pairlab.experiments.conditions import RunnableCondition, expand_conditions
from pairlab.experiments.file import ExperimentFile, read_file
from pairlab.experiments.job import Job, PackedTask
from pairlab.experiments.sampling import (
    Features,
    TaskSelection,
    choose_groups,
    select_tasks,
    session_seed,
)
from pairlab.files import typed_path
from pairlab.record.experiment import SESSIONS_NAME
from pairlab.record.settings import Trial
from pairlab.sandbox_kinds import SANDBOX_CHOICES
from pairlab.scratch import scratch_folder
from pairlab.seats.spec import digest
from pairlab.tasks.cooperbench.first_release import as_first_read
from pairlab.tasks.model import Task
from pairlab.text.wording import listed
from pairlab.vcs.store import Store

MOST_TRIALS = 100_000


@dataclass(frozen=True, eq=False, slots=True)
class PlannedTrial:
    """One trial."""

    arm: RunnableCondition
    task: PackedTask
    features: Features
    repeat: int
    seating: int
    folder: Path

    @property
    def group(self) -> tuple[str, Features, int]:
        """The trials that share this are compared with each other, and so run together."""
        return self.task.name, self.features, self.repeat


@dataclass(frozen=True)
class ExperimentDesign:
    name: str
    path: Path
    folder: Path
    file: ExperimentFile
    arms: tuple[RunnableCondition, ...]
    trials: tuple[PlannedTrial, ...]
    task_hashes: Mapping[str, dict[int, str]]
    first_hashes: Mapping[str, dict[int, str]] = field(default_factory=dict)
    """The same as pairlab 0.1.0 stored them, for CooperBench's tasks."""

    def job(self, trial: PlannedTrial, sandbox: str | None = None) -> Job:
        """`sandbox` is the one that the reference check used."""
        arm = trial.arm
        # Don't forward an automatic `none`: it would look like the user's consent.
        sandbox = None if sandbox == "none" else sandbox
        return Job(
            task=trial.task,
            features=arm.assigned or trial.features,
            seats=arm.seated(trial.seating),
            shares=arm.shares,
            seat_limits=arm.seat_limits.get(trial.seating, ()),
            supervisor=arm.supervisor,
            repairer=arm.repairer,
            resolver=arm.resolver,
            sandbox=sandbox or self.file.sandbox,
            trial=Trial(
                experiment=self.name,
                condition=arm.name,
                repeat=trial.repeat,
                seating=trial.seating,
                factors=arm.condition.factors,
            ),
            seed=session_seed(self.file.seed, arm.name, *trial.group, trial.seating),
            options=arm.options,
            also_judge=arm.condition.also_judge,
            image=self.file.image,
        )

    @property
    def unpriced(self) -> list[str]:
        return list(dict.fromkeys(name for arm in self.arms for name in arm.unpriced))


def load_design(
    path: Path,
    *,
    out: Path | None = None,
    budget: float | None = None,
    concurrency: int | None = None,
    sandbox: str | None = None,
    image: str | None = None,
) -> ExperimentDesign:
    """The options come before the file's own. This blocks, and needs neither a key nor a sandbox."""
    check_budget(budget)
    if concurrency is not None and concurrency < 1:
        raise InputError(f"--concurrency is {concurrency}; give a number above 0")
    path = typed_path(path).absolute()
    file = read_file(path)
    sandbox = known_sandbox(sandbox or file.sandbox)
    given = {"budget": budget, "concurrency": concurrency, "sandbox": sandbox, "image": image}
    file = file.model_copy(update={key: value for key, value in given.items() if value is not None})
    arms = expand_conditions(file, path)
    name = file.name or path.stem
    folder = typed_path(out or data_folder() / "experiments" / folder_name(name)).resolve()
    try:
        pools = select_tasks(file, path.parent)
        file = file.model_copy(update={"providers": _provider_limits(file, arms)})
        trials = tuple(_lay_out(file, arms, pools, folder))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    used = {trial.task.name for trial in trials}
    hashes = {pool.task.name: _hashes(pool.task) for pool in pools if pool.task.name in used}
    first = {pool.task.name: _hashes(as_first_read(pool.task)) for pool in pools if pool.task.scripts}
    design = ExperimentDesign(name, path, folder, file, tuple(arms), trials, hashes, first)
    if file.budget is not None and design.unpriced:
        raise InputError(
            f"{path}: {design.unpriced[0]} has no known price, so the budget could not be kept;"
            " give it one under [seats] (input = 0 and output = 0 if it is free), or drop the budget"
        )
    return design


def folder_name(name: str) -> str:
    """Different names never share one."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:80]
    return plain if plain == name else f"{plain}-{digest(name)[:6]}".lstrip("-")


def group_name(task: str, features: Features, repeat: int) -> str:
    """How the folders of one repeat of some features begin."""
    return f"{folder_name(task.replace('/', '-'))}-f{'_'.join(map(str, features))}-r{repeat}"


def check_budget(budget: float | None) -> None:
    if budget is not None and not 0 <= budget < math.inf:
        raise InputError(f"--budget is {budget:g}; give a number of US dollars")


def known_sandbox(name: str | None) -> str | None:
    choices = SANDBOX_CHOICES
    if name is not None and name.strip().lower() not in choices:
        raise InputError(f"{name!r} is no sandbox; {suggest(name, choices)}")
    return name and name.strip().lower()


def _provider_limits(file: ExperimentFile, arms: list[RunnableCondition]) -> dict[str, int]:
    """Refuse a limit for an unused provider: it is a typo, and would show only as rate-limit errors."""
    used = sorted({provider for arm in arms for provider in arm.providers})
    for name in file.providers:
        if name.lower() not in used:
            fix = suggest(name, used) if used else "remove it"
            raise InputError(f"[providers] limits {name}, which serves no seat here; {fix}")
    return {name.lower(): limit for name, limit in file.providers.items()}


def _lay_out(
    file: ExperimentFile, arms: list[RunnableCondition], pools: list[TaskSelection], folder: Path
) -> Iterator[PlannedTrial]:
    """Every group has its first repeat before any has its second."""
    needs = {arm.name: (arm.condition.size, tuple(sorted(arm.assigned))) for arm in arms}
    chosen = {
        (size, only): choose_groups(pools, size, file.seed, file.sample, only)
        for size, only in set(needs.values())
    }
    for arm in arms:
        if arm.assigned and not chosen[needs[arm.name]]:
            raise InputError(
                f"condition {arm.name} assigns features {listed(sorted(arm.assigned), None)}, and no task"
                " here has them all; add one to tasks, or assign others"
            )
        if not chosen[needs[arm.name]]:
            raise InputError(
                f"condition {arm.name} needs {arm.condition.size} features at once, and no task here has"
                " a group of that many (a subset has only pairs); add one to tasks"
            )
    count = file.repeats * sum(len(chosen[needs[arm.name]]) * len(arm.seatings) for arm in arms)
    if count > MOST_TRIALS:
        raise InputError(f"it has {count} sessions, and {MOST_TRIALS} is the most; lower sample or repeats")
    # The sizes take turns, so that a budget that runs out leaves as many of each.
    ranked = [(rank, need, group) for need, groups in chosen.items() for rank, group in enumerate(groups)]
    needs_met = defaultdict(set)
    for _, need, (task, features) in sorted(ranked, key=lambda item: item[:2]):
        needs_met[task.name, features].add(need)
    tasks = {task.name: task for *_, (task, _) in ranked}
    packed = {name: PackedTask.of(task) for name, task in tasks.items()}
    for repeat in range(1, file.repeats + 1):
        for (name, features), met in needs_met.items():
            start = group_name(name, features, repeat)
            for arm in (arm for arm in arms if needs[arm.name] in met):
                for seating in arm.seatings:
                    place = folder / SESSIONS_NAME / folder_name(arm.name) / f"{start}-s{seating}"
                    yield PlannedTrial(arm, packed[name], features, repeat, seating, place)


def _hashes(task: Task) -> dict[int, str]:
    """One for each feature, so that a task may gain features or have a broken one mended."""
    if isinstance(task.repo, Path):
        with scratch_folder() as scratch:
            base = Store.create(scratch / "objects").add_folder(task.repo)
    else:
        base = task.repo.commit
    return {number: _hash(task, base, number) for number in task.features}


def _hash(task: Task, base: str, feature: int) -> str:
    try:
        verdict = task.fingerprint(base, task.choose([feature]))
    except InputError:
        # The reference check leaves this feature out, and says why.
        return ""
    rest = (task.visible_test_command, task.image, task.network, task.protect, task.junit)
    return digest(f"{verdict}{rest}")

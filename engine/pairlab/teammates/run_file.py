"""A file for `teammates run`, checked and laid out as a stream of tasks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairlab.config import data_folder
from pairlab.data import Count, Words, validate
from pairlab.errors import InputError, suggest
from pairlab.experiments.conditions import RunnableCondition, expand_conditions, parse_unattended
from pairlab.experiments.design import (
    MOST_TRIALS,
    ExperimentDesign,
    PlannedTrial,
    check_budget,
    folder_name,
    group_name,
    known_sandbox,
)
from pairlab.experiments.file import FORMAT, ConditionEntry, ExperimentFile
from pairlab.experiments.job import PackedTask
from pairlab.experiments.sampling import choose_groups, seeded_number, select_tasks
from pairlab.files import check_format, read_toml, typed_path
from pairlab.launch.options import seat_name
from pairlab.launch.sandbox_choice import sandbox_asked_for
from pairlab.seats.spec import SeatParser, SeatSpec
from pairlab.tasks.model import Task, names_of
from pairlab.teammates.choice import Candidate, ChoiceContext, PoolOptions, fingerprint
from pairlab.teammates.choose import check_distinct
from pairlab.teammates.pool import Pool


class TeammatesFile(ExperimentFile):
    lead: Words
    """The seats that the teammate works beside. It takes the last."""
    pool: PoolOptions
    concurrency: Count = 1


@dataclass(frozen=True)
class StreamTask:
    occasion: ChoiceContext
    trials: Sequence[PlannedTrial]
    """One for each candidate, of which one is run."""

    @property
    def name(self) -> str:
        return self.occasion.slot or ""


@dataclass(frozen=True)
class TaskStream:
    design: ExperimentDesign
    pool: Pool
    candidates: Sequence[Candidate]
    chooser: SeatSpec | None
    slots: Sequence[StreamTask]

    @property
    def reserve(self) -> float:
        """What the most expensive team can cost, so that the budget never biases the pool's choice."""
        return max(arm.most_cost for arm in self.design.arms)


def load_stream(
    path: Path, *, out: Path | None = None, policy: str | None = None, **given: Any
) -> TaskStream:
    """`given` are keys that come before the file's own, unless None. This blocks, and needs no key."""
    path = typed_path(path).absolute()
    file = _read(path, policy, {key: value for key, value in given.items() if value is not None})
    # The reference check would take a misspelt sandbox for a fault of every task.
    known_sandbox(sandbox_asked_for(file.sandbox))
    name = file.name or path.stem
    default = data_folder() / "teammates" / folder_name(f"{name}-{file.pool.policy}" if policy else name)
    folder = typed_path(out or default).resolve()
    entries = [
        ConditionEntry(name=spec, seats=tuple((seat,) for seat in (*file.lead, spec)))
        for spec in file.pool.candidates
    ]
    arms = expand_conditions(file.model_copy(update={"conditions": entries}), path)
    try:
        candidates = [_candidate(arm.seats[-1]) for arm in arms]
        check_distinct(candidates)
        chooser = _chooser(file, path)
        slots = list(_lay_out(file, arms, path, folder))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    design = ExperimentDesign(
        name, path, folder, file, tuple(arms), tuple(t for slot in slots for t in slot.trials), {}
    )
    unpriced = [*design.unpriced, *([chooser.text] if chooser and not chooser.is_priced else [])]
    if unpriced and (file.budget is not None or file.pool.cost_weight):
        raise InputError(
            f"{path}: {unpriced[0]} has no known price, which a budget and a cost_weight need;"
            " give it one under [seats] (input = 0 and output = 0 if it is free)"
        )
    return TaskStream(design, Pool(folder, name, file.pool), candidates, chooser, slots)


def _read(path: Path, policy: str | None, given: Mapping[str, Any]) -> TeammatesFile:
    check_budget(given.get("budget"))
    fields = read_toml(path)
    check_format(path, fields, FORMAT)
    if "conditions" in map(str.lower, fields):
        raise InputError(f"{path} has conditions, as an experiment does; give it a lead and a [pool] instead")
    file = validate(TeammatesFile, fields, str(path))
    if not file.lead:
        raise InputError(f"{path}: lead names no seat; give the one that the teammate works beside")
    if not file.tasks and not file.subsets:
        raise InputError(f'{path} names no task; add tasks = ["ledger"] or subsets = ["flash"] at its top')
    if file.providers or file.defaults.swap:
        raise InputError(f"{path}: {'providers' if file.providers else 'swap'} is for experiments; remove it")
    pool = (
        {"seed": file.seed}
        | file.pool.model_dump(exclude_unset=True)
        | ({"policy": policy} if policy else {})
    )
    return file.model_copy(update={**given, "pool": validate(PoolOptions, pool, str(path))})


def _chooser(file: TeammatesFile, path: Path) -> SeatSpec | None:
    if file.pool.policy != "model":
        return None
    chooser = parse_unattended(SeatParser(path.parent, file.seats), file.pool.chooser or "")
    if chooser.kind != "model":
        raise InputError(f"the chooser is {file.pool.chooser!r}; give a model")
    return chooser


def _candidate(seat: SeatSpec) -> Candidate:
    aside = ("name", "price") if seat.kind == "model" else ()
    behaviour = {key: value for key, value in seat.behaviour().items() if key not in aside}
    return Candidate(id=fingerprint(behaviour), label=seat.text, scripted=seat.traits.is_scripted)


def _lay_out(
    file: TeammatesFile, arms: Sequence[RunnableCondition], path: Path, folder: Path
) -> Iterator[StreamTask]:
    """Every group comes once before any comes again, and each time in another order."""
    size, condition = len(file.lead) + 1, arms[0].condition
    groups = choose_groups(select_tasks(file, path.parent), size, file.seed, file.sample)
    if not groups:
        raise InputError(f"the team needs {size} features at once, and no task here has a group of that many")
    if len(groups) * file.repeats * len(arms) > MOST_TRIALS:
        raise InputError(
            f"it has {len(groups) * file.repeats} tasks, which is too many; lower sample or repeats"
        )
    tasks = {task.name: task for task, _ in groups}
    _check_types(file.pool, list(tasks.values()))
    packed = {name: PackedTask.of(task) for name, task in tasks.items()}
    leads = [_candidate(seat) for seat in arms[0].seats[:-1]]
    supervisor, options = arms[0].supervisor and _candidate(arms[0].supervisor), arms[0].options
    # Without one, the fingerprint stays what pools have stored.
    supervised = [(supervisor.id, options.approve, options.break_on)] if supervisor else []
    repairer = arms[0].repairer and _candidate(arms[0].repairer)
    repaired = [(options.repair, repairer and repairer.id)] if options.repair else []
    setting = fingerprint(
        [lead.id for lead in leads],
        condition.rules,
        file.defaults.resolver,
        condition.protocols,
        *supervised,
        *repaired,
    )
    for repeat in range(1, file.repeats + 1):
        for task, features in sorted(
            groups, key=lambda group: seeded_number(file.seed, repeat, group[0].name, group[1])
        ):
            name = group_name(task.name, features, repeat)
            occasion = ChoiceContext(
                task=task.name,
                language=task.language,
                features=features,
                seat=seat_name(size - 1),
                beside=" + ".join(lead.label for lead in leads),
                setting=setting,
                rules=condition.rules,
                scripted=any(seat.scripted for seat in (*leads, supervisor, repairer) if seat),
                slot=name,
            )
            yield StreamTask(
                occasion, [PlannedTrial(arm, packed[task.name], features, repeat, 0, folder) for arm in arms]
            )


def _check_types(options: PoolOptions, tasks: Sequence[Task]) -> None:
    """A misspelt name would quietly put its tasks in the type `other`."""
    known = sorted({name for task in tasks for name in names_of(task.name, task.language)})
    for kind, names in options.types.items() if isinstance(options.types, dict) else ():
        if not set(names) & set(known):
            raise InputError(f"the type {kind} has none of these tasks; {suggest(''.join(names[:1]), known)}")

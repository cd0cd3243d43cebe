"""A study file with its tasks found and its conditions checked, and the plan of each of its sessions."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import InputError
from pairlab.experiments.conditions import find_repairer, parse_unattended, without_idle_limits
from pairlab.experiments.design import known_sandbox
from pairlab.experiments.file import ExperimentFile, TaskEntry
from pairlab.experiments.sampling import select_tasks, session_seed
from pairlab.launch.judge_patches import check_resolver
from pairlab.launch.options import SessionPlan
from pairlab.launch.sandbox_choice import choose_sandbox, sandbox_asked_for
from pairlab.protocols.registry import choose_protocols
from pairlab.record.rules import find_rules
from pairlab.record.settings import Trial
from pairlab.seat_kinds import traits_of
from pairlab.seats.spec import SeatParser, SeatSpec
from pairlab.study.file import PARTICIPANT, PRACTICE, StudyCondition, StudyFile, hash_of, read_file
from pairlab.study.folder import find_file, study_of
from pairlab.study.records import HASH_FACTOR, POSITION_FACTOR, Assignment, TaskUsed
from pairlab.study.schedule import ScheduleInputs
from pairlab.tasks.model import Task

NO_SANDBOX = "with no sandbox, remote participants would have a shell on the study's machine"


@dataclass(frozen=True)
class StudyDesign:
    path: Path
    hash: str
    file: StudyFile
    layout: ScheduleInputs
    tasks: Mapping[str, Task]
    """By name, the practice task too."""
    practice: Assignment | None
    partners: Mapping[str, SeatSpec]
    """By condition, for those whose partner is not a person."""
    supervisors: Mapping[str, SeatSpec]
    """By condition, for those whose supervisor is not the participant."""
    repairers: Mapping[str, SeatSpec]

    @property
    def occupants(self) -> list[tuple[str, SeatSpec]]:
        """Every partner, supervisor and repairer that is not a person, with its condition."""
        return [*self.partners.items(), *self.supervisors.items(), *self.repairers.items()]

    @property
    def name(self) -> str:
        return self.file.name or self.path.stem

    def features_of(self, task: str) -> tuple[int, ...]:
        pairs = [self.practice.features] if self.practice and self.practice.task == task else []
        return tuple(sorted({one for pair in self.layout.pairs.get(task, pairs) for one in pair}))


def load_design(path: Path) -> StudyDesign:
    """This blocks, and needs neither a key nor a sandbox."""
    path = find_file(path)
    digest, file = hash_of(path), read_file(path)
    try:
        known_sandbox(file.sandbox)
        layout, tasks, practice = _gather_tasks(file, path.parent)
        partners, supervisors, repairers = _find_occupants(file, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return StudyDesign(path, digest, file, layout, tasks, practice, partners, supervisors, repairers)


async def choose_sandboxes(
    design: StudyDesign, sandbox: str | None, image: str | None
) -> dict[str, TaskUsed]:
    """By task. The options come before the file's own."""
    file, used, study = design.file, {}, study_of(design.path, design.file.name)
    # What a study was set up with stays, whichever shell this is, until the file or an option says otherwise.
    is_kept = study.exists and not (sandbox or image) and _isolation(study.file()) == _isolation(file)
    earlier = study.roster().version.tasks if is_kept else {}
    with_shells = (*design.partners.values(), *design.repairers.values())
    trusted = not file.remote and all(one.is_trusted for one in with_shells)
    for name, task in design.tasks.items():
        was = earlier.get(name)
        asked, wanted = (was.sandbox, was.image) if was else (sandbox or file.sandbox, image or file.image)
        if file.remote and sandbox_asked_for(asked) == "none":
            raise InputError(f"{NO_SANDBOX}; use docker or bubblewrap, or set remote = false")
        kind = await choose_sandbox(asked, task, wanted, trusted=trusted)
        used[name] = TaskUsed(source=task.source, sandbox=kind, image=wanted)
    return used


def _isolation(file: StudyFile) -> tuple[object, ...]:
    return file.sandbox, file.image, file.remote


def plan_session(
    file: StudyFile, folder: Path, assignment: Assignment, task: TaskUsed, trial: Trial, out: Path
) -> SessionPlan:
    """Paths in the file start from `folder`."""
    setting = file.settings[assignment.condition]
    partner = [] if setting.solo else ["human" if setting.is_shared else setting.partner]
    seats = {"A": ["human", *partner], "B": [*partner, "human"], "SV": partner * 2}[assignment.seat]
    options = setting.options() | without_idle_limits(setting)
    if setting.is_supervising:
        options["supervisor"] = "human"
    return SessionPlan(
        **options,
        task=task.source,
        seats=seats,
        features=assignment.features,
        sandbox=task.sandbox,
        image=task.image,
        hide=("partner", "verdict") if setting.hide_partner else ("verdict",),
        out=out,
        folder=folder,
        named_seats=file.seats,
        trial=trial,
        seed=session_seed(file.seed, assignment.condition, assignment.task, assignment.features),
    )


def trial_of(
    name: str, version: str, setting: StudyCondition, one: Assignment, codes: Mapping[str, str]
) -> Trial:
    return Trial(
        experiment=name,
        condition=setting.name,
        seating=int("A" not in codes and not setting.is_supervising),
        factors=setting.factors | {HASH_FACTOR: version, POSITION_FACTOR: str(one.position)},
        participants=dict(sorted(codes.items())),
    )


def _gather_tasks(file: StudyFile, folder: Path) -> tuple[ScheduleInputs, dict[str, Task], Assignment | None]:
    pools = select_tasks(ExperimentFile(tasks=file.tasks, subsets=file.subsets), folder)
    tasks = {pool.task.name: pool.task for pool in pools}
    pairs = {pool.task.name: tuple((low, high) for low, high in sorted(pool.groups(2))) for pool in pools}
    for name in (name for name, found in pairs.items() if not found):
        raise InputError(f"no pair of features is chosen of {name}; give it two features, or drop it")
    practice = None
    if file.practice:
        entry = TaskEntry(task=file.practice.task, groups=(file.practice.features,))
        task = select_tasks(ExperimentFile(tasks=(entry,)), folder)[0].task
        if task.name in tasks:
            raise InputError(
                f"{task.name} is the practice task, so nobody may meet it again; drop it from tasks"
            )
        tasks[task.name] = task
        practice = Assignment(
            position=0,
            condition=PRACTICE,
            task=task.name,
            features=file.practice.features,
            seat="SV" if file.settings[PRACTICE].is_supervising else "A",
        )
    if len(pairs) < len(file.conditions):
        raise InputError(
            f"everyone meets {len(file.conditions)} conditions, each on a task that is new to them,"
            f" and tasks names {len(pairs)}; add {len(file.conditions) - len(pairs)} more"
        )
    layout = ScheduleInputs(
        seed=file.seed,
        conditions=tuple(condition.name for condition in file.conditions),
        pairs=pairs,
        solo=frozenset(condition.name for condition in file.conditions if condition.solo),
        shared=frozenset(condition.name for condition in file.conditions if condition.is_shared),
        supervising=frozenset(one.name for one in file.conditions if file.settings[one.name].is_supervising),
    )
    return layout, tasks, practice


def _find_occupants(file: StudyFile, folder: Path) -> tuple[dict[str, SeatSpec], ...]:
    """The partners, the supervisors and the repairers."""
    parser, partners, supervisors, repairers = SeatParser(folder, file.seats), {}, {}, {}
    for name, setting in file.settings.items():
        try:
            check_resolver(setting.resolver, find_rules(setting.rules))
            choose_protocols(setting.protocol)
            if taken := setting.factors.keys() & {HASH_FACTOR, POSITION_FACTOR}:
                raise InputError(f"the factor {min(taken)} is pairlab's own; give yours another name")
            if setting.partner and not setting.is_shared:
                partners[name] = parse_unattended(parser, setting.partner)
            if setting.supervisor and not setting.is_supervising:
                supervisors[name] = _parse_supervisor(parser, setting.supervisor)
            if repairer := find_repairer(setting, functools.partial(parse_unattended, parser)):
                repairers[name] = repairer
            for seat in filter(None, (partners.get(name), supervisors.get(name))):
                if setting.max_cost and seat.traits.steps_are_replies and not seat.is_priced:
                    raise InputError(
                        f"{seat.text} has no known price, so max_cost could not be kept;"
                        " give it one under [seats]"
                    )
        except InputError as error:
            raise InputError(f"condition {name}: {error}") from None
    return partners, supervisors, repairers


def _parse_supervisor(parser: SeatParser, spec: str) -> SeatSpec:
    if not traits_of(spec).can_supervise:
        raise InputError(f'{spec} cannot supervise; give a model, script:FILE or "{PARTICIPANT}"')
    return parser.parse(spec, role="supervisor")

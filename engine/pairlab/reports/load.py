"""Loads folders of sessions into a corpus, and sorts the sessions into conditions."""

from __future__ import annotations

import csv
import functools
import inspect
import io
import json
import os
import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pairlab.catalog.cache import ReadingCache
from pairlab.catalog.find import Stamp, sessions_under
from pairlab.errors import InputError, PairlabError, suggest
from pairlab.files import read_text, typed_path
from pairlab.record import experiment as plan
from pairlab.record.experiment import RETRIED_NAME, is_experiment, read_experiment
from pairlab.record.rules import RULES
from pairlab.record.side_file import SideFile
from pairlab.reports.corpus import ConditionSessions, Corpus, Session, ruling_under, under
from pairlab.reports.facts import Facts, VerdictFacts, read_facts

PROGRESS_SECONDS = 2.0

Retried = Mapping[tuple[Path, str], Sequence[Facts]]
"""By experiment and condition."""

# A study's own names for these are in a layer above this one. A test holds the two together.
PRACTICE, POSITION_FACTOR, HASH_FACTOR = "practice", "position", "study_hash"
_RECORD_FORMAT, _RECORD_BYTES = 1, 32 * 1024 * 1024

Ratings = dict[tuple[str, str], dict[str, int]]
"""By participant and position, the point chosen on each scale, which is named QUESTIONNAIRE.QUESTION."""


def group(
    sessions: Sequence[Session],
    experiments: Mapping[Path, plan.Experiment],
    retried: Retried,
    rules: str | None,
) -> list[ConditionSessions]:
    groups: dict[Hashable, list[Session]] = defaultdict(list)
    for session in sessions:
        groups[_key(session)].append(session)
    loose = [_condition(found) for found in groups.values()]
    loose.sort(key=lambda condition: (len(condition.seats), condition.name))
    placed: list[tuple[ConditionSessions, str]] = []
    for folder, experiment in experiments.items():
        is_shared = sum(other.name == experiment.name for other in experiments.values()) > 1
        for planned in experiment.conditions:
            own = [
                condition
                for condition in loose
                if (condition.sessions[0].experiment, condition.name) == (folder, planned.name)
            ]
            loose = [condition for condition in loose if condition not in own]
            first, *rest = own or [_not_begun(planned, rules)]
            first = replace(first, planned=planned.planned, retried=retried.get((folder, planned.name), ()))
            placed += [(found, folder.name if is_shared else experiment.name) for found in (first, *rest)]
    return _named_apart(placed + [(condition, _source(condition.sessions[0])) for condition in loose])


def name_of(facts: Facts) -> str:
    if facts.trial:
        return facts.trial.condition
    if facts.run_name:
        return facts.run_name
    if len(facts.seats) == 1:
        return f"{facts.seats[0].label} solo"
    labels = Counter(sorted(seat.label for seat in facts.seats))
    team = " + ".join(label if times == 1 else f"{times} × {label}" for label, times in labels.items())
    return team if facts.protocols == ("chat",) else f"{team} {' '.join(facts.protocols)}"


def _key(session: Session) -> Hashable:
    facts = session.facts
    key = (name_of(facts), session.ruling.scoring, len(facts.seats), facts.scripted, facts.human)
    if facts.trial and session.experiment:
        return *key, session.experiment
    if facts.trial:
        return *key, facts.trial.experiment
    # Nobody said that these belong together, so only their settings can.
    seats = sorted(json.dumps([seat.label, seat.setup]) for seat in facts.seats)
    return *key, json.dumps([facts.run_name, facts.setup, seats])


def _condition(sessions: Sequence[Session]) -> ConditionSessions:
    facts = sessions[0].facts
    return ConditionSessions(
        name=name_of(facts),
        sessions=sessions,
        rules=sessions[0].ruling.scoring,
        seats=tuple(seat.label for seat in facts.seats),
        scripted=facts.scripted,
        human=facts.human,
    )


def _not_begun(planned: plan.Condition, rules: str | None) -> ConditionSessions:
    return ConditionSessions(
        planned.name, (), rules or planned.rules, planned.seats, scripted=planned.scripted
    )


def _source(session: Session) -> str:
    return session.facts.trial.experiment if session.facts.trial else ""


def _named_apart(placed: Sequence[tuple[ConditionSessions, str]]) -> list[ConditionSessions]:
    """Conditions that share a name are told apart by whatever differs between them."""
    differences: list[Callable[[ConditionSessions, str], str]] = [
        lambda _, source: source,
        lambda found, _: "solo" if found.is_solo else f"{len(found.seats)} seats",
        lambda found, _: found.rules,
    ]
    names = [condition.name for condition, _ in placed]
    marks: list[list[str]] = [[] for _ in placed]

    def written() -> list[str]:
        return [f"{name} ({', '.join(own)})" if own else name for name, own in zip(names, marks, strict=True)]

    for difference in differences:
        current, values = written(), [difference(*entry) for entry in placed]
        for name, value, own in zip(current, values, marks, strict=True):
            if value and any(
                other != value for twin, other in zip(current, values, strict=True) if twin == name
            ):
                own.append(value)
    current = written()
    for position, name in enumerate(current):
        if current.count(name) > 1:
            marks[position].append(f"setup {current[: position + 1].count(name)}")
    return [replace(condition, name=name) for (condition, _), name in zip(placed, written(), strict=True)]


def participants(facts: Facts) -> tuple[str, ...]:
    return tuple(facts.trial.participants.values()) if facts.trial else ()


def is_practice(facts: Facts) -> bool:
    return bool(facts.trial and facts.trial.participants and facts.trial.condition == PRACTICE)


def team_kind(facts: Facts) -> str:
    """Such as human-agent, agent-solo or human-scripted. A script or a bot is never an agent."""
    order = ("human", "agent", "scripted")
    kinds = [
        "scripted" if seat.scripted else "human" if seat.kind == "human" else "agent" for seat in facts.seats
    ]
    return "-".join(sorted(kinds, key=order.index)) + ("-solo" if len(kinds) == 1 else "")


def clusters_of(sessions: Iterable[Session]) -> dict[str, str]:
    """By participant, the first code among all who are joined to them by shared sessions."""
    groups: dict[str, set[str]] = {}
    for session in sessions:
        joined = {other for code in participants(session.facts) for other in groups.get(code, {code})}
        groups |= dict.fromkeys(joined, joined)
    return {code: min(group) for code, group in groups.items()}


def read_ratings(sessions: Iterable[Session]) -> tuple[dict[tuple[Path, str], Mapping[str, int]], list[str]]:
    """By session's folder and participant, from the study or export around it; and the unreadable files."""
    found: dict[tuple[Path, str], Mapping[str, int]] = {}
    problems = []

    @functools.cache
    def read(path: Path) -> Ratings:
        ratings: Ratings = {}
        try:
            for code, position, scale, point in (_of_export if path.suffix == ".csv" else _of_record)(path):
                ratings.setdefault((code, position), {})[scale] = point
        except (InputError, csv.Error, ValueError, LookupError, TypeError, AttributeError):
            problems.append(str(path))
            return {}
        return ratings

    for session in sessions:
        home, trial = session.folder.parent.parent, session.facts.trial
        for code in participants(session.facts):
            assert trial
            record = home / "participants" / f"{Path(code).name}.json"
            path = next(filter(Path.is_file, (record, home / "answers.csv")), None)
            if path and (own := read(path).get((code, trial.factors.get(POSITION_FACTOR, "")))):
                found[session.folder, code] = own
    return found, problems


def _of_record(path: Path) -> Iterator[tuple[str, str, str, int]]:
    record = SideFile(path, _RECORD_FORMAT, _RECORD_BYTES).read()
    for sitting in (sitting for sitting in record["sittings"] if sitting["finished_at"]):
        for question, answer in sitting["answers"].items():
            # Only a scale's answer is stored as a number.
            if isinstance(answer, int):
                yield (
                    record["code"],
                    str(sitting["position"]),
                    f"{sitting['questionnaire']}.{question}",
                    answer,
                )


def _of_export(path: Path) -> Iterator[tuple[str, str, str, int]]:
    for row in csv.DictReader(io.StringIO(read_text(path))):
        if row["kind"] == "scale" and row["value"] and row["handed_in"].lower() == "true":
            yield (
                row["participant"],
                row["position"],
                f"{row['questionnaire']}.{row['question']}",
                int(row["value"]),
            )


def load_corpus(
    folders: Sequence[str | Path], *, rules: str | None = None, tell: Callable[[str], None] = lambda _: None
) -> Corpus:
    """`rules` picks each session's verdict under those rules, in place of its first."""
    roots = list(dict.fromkeys(_root(folder) for folder in folders))
    if not roots:
        raise InputError("no folder is named; give one that holds sessions")
    found = {folder: facts for root in roots for folder, facts in _read_some(root, tell).items()}
    problems = {folder: facts for folder, facts in found.items() if isinstance(facts, str)}
    experiment_of = functools.cache(_experiment_at_or_above)
    counted: dict[Path, Facts] = {}
    retried = defaultdict(list)
    forks, copies, practice, seen = [], [], [], set()
    for folder, facts in found.items():
        if isinstance(facts, str):
            continue
        home = experiment_of(folder.parent)
        # A study's export has no dates, and holds the same sessions as the study.
        if (identity := (facts.id, participants(facts) or (facts.at, facts.task))) in seen:
            copies.append(folder)
        elif facts.parent:
            forks.append(folder)
        elif is_practice(facts):
            practice.append(folder)
        elif home and facts.trial and folder.is_relative_to(home / RETRIED_NAME):
            retried[home, facts.trial.condition].append(facts)
        else:
            counted[folder] = facts
            problems |= {folder: facts.problem} if facts.problem else {}
        seen.add(identity)
    if not counted:
        raise InputError(_why_none_count(roots, problems, forks, practice))
    scoring = None if rules is None else _scoring(rules, counted.values(), roots)
    sessions = [
        _session(folder, facts, scoring, experiment_of(folder.parent) if facts.trial else None)
        for folder, facts in counted.items()
    ]
    homes = dict.fromkeys(session.experiment for session in sessions if session.experiment)
    experiments = {home: read_experiment(home) for home in homes}
    conditions = [
        condition
        for condition in group(sessions, experiments, retried, scoring)
        # Someone who names one condition's folder does not want the others listed as not begun.
        if condition.sessions or any(home.is_relative_to(root) for home in homes for root in roots)
    ]
    return Corpus(roots, conditions, experiments, forks, copies, problems, practice)


def _root(folder: str | Path) -> Path:
    path = typed_path(folder)
    if not str(folder) or not path.is_dir():
        cause = "is not a folder" if str(folder) and path.exists() else "does not exist"
        raise InputError(f"{str(folder) or repr('')} {cause}; name a folder that holds sessions")
    return path.resolve()


def _read_some(root: Path, tell: Callable[[str], None]) -> dict[Path, Facts | str]:
    if found := _read_folder(root, tell):
        return found
    if any("result.json" in files for _, _, files in os.walk(root)):
        raise InputError(
            f"{root} holds CooperBench's logs, not sessions;"
            f" first run: pairlab import {shlex.quote(str(root))} --out imported"
        )
    fix = "run it first with: pairlab experiment" if is_experiment(root) else "name a folder that holds some"
    raise InputError(f"there is no session under {root}; {fix}")


def _read_folder(root: Path, tell: Callable[[str], None]) -> dict[Path, Facts | str]:
    """Each session's facts, or why it cannot be read. Only sessions that have changed are read again."""
    cache = ReadingCache("facts", Facts, root, sources=[Path(inspect.getfile(Facts))])
    sessions = sessions_under(root)
    cache.prune(sessions)
    read: dict[Path, Facts | str] = {}
    last_told = time.monotonic()
    try:
        for folder, found in sessions.items():
            if time.monotonic() - last_told > PROGRESS_SECONDS:
                tell(f"Reading {root}: {len(read):,} of {len(sessions):,} sessions")
                last_told = time.monotonic()
            read[Path(folder)] = found if isinstance(found, str) else _cached_facts(cache, folder, found)
    finally:
        # What was read before an interruption is cached too.
        cache.save()
    return read


def _cached_facts(cache: ReadingCache[Facts], folder: str, stamp: Stamp) -> Facts | str:
    if facts := cache.get(folder, stamp):
        return facts
    try:
        facts = read_facts(Path(folder))
    except (PairlabError, OSError) as error:
        return str(error)
    cache.put(folder, stamp, facts, persist=not facts.problem)
    return facts


def _experiment_at_or_above(folder: Path) -> Path | None:
    return next(filter(is_experiment, (folder, *folder.parents[:2])), None)


def _why_none_count(
    roots: Sequence[Path], problems: dict[Path, str], forks: Sequence[Path], practice: Sequence[Path]
) -> str:
    if problems:
        return f"no session under {roots[0]} can be read: {next(iter(problems.values()))}"
    if practice:
        return f"{roots[0]} holds only practice sessions, which stand in no rate; report once a task is done"
    kind = "forks" if forks else "attempts that were run again"
    return f"{roots[0]} holds only {kind}, which stand in no rate; name a folder of ordinary sessions"


def _scoring(asked: str, sessions: Iterable[Facts], roots: Sequence[Path]) -> str:
    known = sorted({ruling.scoring for facts in sessions for ruling in (facts.first, *facts.later)})
    name = asked.strip().lower()
    exact = [scoring for scoring in known if scoring.lower() == name]
    fitting = exact or [scoring for scoring in known if scoring.partition("+")[0] == name]
    if len(fitting) == 1:
        return fitting[0]
    if name in RULES and not fitting:
        raise InputError(
            f"no session has a verdict under {name};"
            f" first run: pairlab judge {shlex.quote(str(roots[0]))} --rules {name}"
        )
    raise InputError(f"no session has a verdict under {asked!r}; {suggest(name, fitting or known)}")


def _session(folder: Path, facts: Facts, scoring: str | None, experiment: Path | None) -> Session:
    if ruling := ruling_under(facts, scoring):
        return Session(folder, facts, ruling, experiment)
    assert scoring
    return Session(
        folder, facts, under(VerdictFacts(rules="", outcome="unfinished"), scoring), experiment, True
    )

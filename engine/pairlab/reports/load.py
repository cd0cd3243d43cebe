"""Loads folders of sessions into a corpus, and decides which of the sessions count."""

from __future__ import annotations

import functools
import inspect
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pairlab.catalog.cache import ReadingCache
from pairlab.catalog.find import Stamp, sessions_under
from pairlab.catalog.listing import OnlyWatched
from pairlab.errors import InputError, PairlabError, suggest
from pairlab.files import typed_path
from pairlab.record.experiment import RETRIED_NAME, is_experiment, read_experiment
from pairlab.record.rules import RULES
from pairlab.reports.conditions import group
from pairlab.reports.corpus import Corpus, Session, judge_command, verdict_under, with_scoring
from pairlab.reports.facts import WITH_REPAIR, Facts, VerdictFacts, read_facts
from pairlab.reports.participants import is_practice, participants
from pairlab.text.progress import occasionally

_ONLY_WATCHED = "sessions of `pairlab worktrees`"


def load_corpus(
    folders: Sequence[str | Path],
    *,
    rules: str | None = None,
    group_by: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Corpus:
    """`rules` picks each session's verdict under those rules, in place of its first."""
    roots = list(dict.fromkeys(_root(folder) for folder in folders))
    if not roots:
        raise InputError("no folder is named; give one that holds sessions")
    found = {folder: facts for root in roots for folder, facts in _read_some(root, tell).items()}
    found = {folder: facts for folder, facts in found.items() if facts != _ONLY_WATCHED}
    if not found:
        raise InputError(
            f"{roots[0]} holds only {_ONLY_WATCHED}, which count in no rate; name another folder"
        )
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
        for condition in group(sessions, experiments, retried, scoring, group_by)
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
    tell = occasionally(tell)
    try:
        for folder, found in sessions.items():
            tell(f"Reading {root}: {len(read):,} of {len(sessions):,} sessions")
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
    except OnlyWatched:
        return _ONLY_WATCHED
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
        return f"{roots[0]} holds only practice sessions, which count in no rate; report once a task is done"
    kind = "forks" if forks else "attempts that were run again"
    return f"{roots[0]} holds only {kind}, which count in no rate; name a folder of ordinary sessions"


def _scoring(asked: str, sessions: Iterable[Facts], roots: Sequence[Path]) -> str:
    known = sorted({verdict.scoring for facts in sessions for verdict in facts.verdicts})
    name = asked.strip().lower()
    exact = [scoring for scoring in known if scoring.lower() == name]
    plain = [scoring for scoring in known if WITH_REPAIR not in scoring]
    fitting = exact or [scoring for scoring in plain if scoring.partition("+")[0] == name]
    if len(fitting) == 1:
        return fitting[0]
    if name.partition(WITH_REPAIR)[0] in RULES and not fitting:
        command = judge_command(roots[0], asked.strip() if WITH_REPAIR in asked else name)
        raise InputError(f"no session has a verdict under {name}; first run: {command}")
    raise InputError(f"no session has a verdict under {asked!r}; {suggest(name, fitting or known)}")


def _session(folder: Path, facts: Facts, scoring: str | None, experiment: Path | None) -> Session:
    if verdict := verdict_under(facts, scoring):
        return Session(folder, facts, verdict, experiment)
    assert scoring
    return Session(
        folder, facts, with_scoring(VerdictFacts(rules="", outcome="unfinished"), scoring), experiment, True
    )

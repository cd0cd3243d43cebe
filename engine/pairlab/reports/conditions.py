"""Groups sessions into conditions, and gives each condition a name of its own."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pairlab.catalog.search import MOST_SECONDS, compile_pattern, ran_away
from pairlab.errors import InputError, suggest
from pairlab.record import experiment as plan
from pairlab.reports.corpus import ConditionSessions, Session, solo_family
from pairlab.reports.facts import Facts
from pairlab.text.wording import listed

Retried = Mapping[tuple[Path, str], Sequence[Facts]]
"""By experiment and condition."""
Placed = tuple[ConditionSessions, str]
"""With the name of its experiment, if any."""
UNKNOWN_RULES = "cooperbench-unknown"


def group(
    sessions: Sequence[Session],
    experiments: Mapping[Path, plan.Experiment],
    retried: Retried,
    rules: str | None,
    pattern: str | None = None,
) -> list[ConditionSessions]:
    """With a `pattern`, conditions in whose names it captures the same text are pooled."""
    groups: dict[Hashable, list[Session]] = defaultdict(list)
    for session in sessions:
        groups[_key(session)].append(session)
    loose = [_condition(found) for found in groups.values()]
    loose.sort(key=lambda condition: (len(condition.seats), condition.name))
    placed: list[Placed] = []
    for folder, experiment in experiments.items():
        is_shared = sum(other.name == experiment.name for other in experiments.values()) > 1
        for planned in experiment.conditions:
            own = [
                condition for condition in loose if _place(condition.sessions[0]) == (folder, planned.name)
            ]
            loose = [condition for condition in loose if condition not in own]
            steered = [condition for condition in own if condition.steered]
            first, *rest = [found for found in own if not found.steered] or [_not_begun(planned, rules)]
            # A steered session has used up its trial, which is therefore not still to come.
            expected = planned.planned - sum(len(condition.sessions) for condition in steered)
            first = replace(first, planned=expected, retried=retried.get((folder, planned.name), ()))
            source = folder.name if is_shared else experiment.name
            placed += [(found, source) for found in (first, *rest, *steered)]
    placed += [(condition, _source(condition.sessions[0])) for condition in loose]
    return _with_unique_names(_pooled(placed, pattern) if pattern else placed)


def condition_named(conditions: Sequence[ConditionSessions], name: str, purpose: str) -> ConditionSessions:
    if found := find_condition(conditions, name):
        return found
    names = [condition.name for condition in conditions]
    raise InputError(f"there is no condition {name!r} {purpose}; {suggest(name, names)}")


def find_condition(conditions: Sequence[ConditionSessions], name: str) -> ConditionSessions | None:
    exact = [condition for condition in conditions if condition.name == name]
    former = [condition for condition in conditions if condition.former_name == name]
    # A name that was pasted may hold a no-break space.
    loose = [
        condition
        for condition in conditions
        for known in (condition.name, condition.former_name or condition.name)
        if name.lower().split() == known.lower().split()
    ]
    return next(iter(exact or former or loose), None)


def run_of(facts: Facts) -> str | None:
    return facts.trial.condition if facts.trial else facts.run_name


def setup_of(facts: Facts) -> str:
    """The same for sessions with the same seats and settings, in any seating."""
    seats = sorted(json.dumps([seat.label, seat.setup]) for seat in facts.seats)
    return json.dumps([facts.setup, seats])


def name_of(facts: Facts) -> str:
    steered = " (steered)" * facts.steered
    if facts.trial and "pool choice" not in facts.trial.factors:
        return facts.trial.condition + steered
    team = run_of(facts) or _team_name(facts)
    supervised = f" supervised by {facts.supervised_by}" if facts.supervisor else ""
    return team + _sharing(facts) + supervised + steered


def _sharing(facts: Facts) -> str:
    """How many features each seat has, where one of a team has several, in the order of the team's name."""
    if len(facts.seats) in (1, len(facts.features)) or not facts.features:
        return ""
    by_label = sorted(facts.seats, key=lambda seat: (seat.label, -len(seat.features)))
    seats = facts.seats if facts.trial or facts.run_name else by_label
    return f" with {'+'.join(str(len(seat.features)) for seat in seats)} features"


def _place(session: Session) -> tuple[Path | None, str | None]:
    return session.experiment, session.facts.trial.condition if session.facts.trial else None


def _team_name(facts: Facts) -> str:
    if len(facts.seats) == 1:
        return f"{facts.seats[0].label} solo"
    labels = Counter(sorted(seat.label for seat in facts.seats))
    team = " + ".join(label if times == 1 else f"{times} × {label}" for label, times in labels.items())
    return team if facts.protocols == ("chat",) else f"{team} {' '.join(facts.protocols)}"


def _key(session: Session) -> Hashable:
    facts = session.facts
    kind = (facts.scripted, facts.human, facts.supervised_by, facts.steered)
    key = (name_of(facts), session.verdict.scoring, len(facts.seats), *kind)
    if facts.trial and session.experiment:
        return *key, session.experiment
    if facts.trial:
        return *key, facts.trial.experiment
    # Outside an experiment, sessions belong together only if their settings are the same.
    return *key, facts.run_name, setup_of(facts)


def _condition(sessions: Sequence[Session]) -> ConditionSessions:
    facts = sessions[0].facts
    return ConditionSessions(
        name=name_of(facts),
        sessions=sessions,
        rules=sessions[0].verdict.scoring,
        seats=tuple(seat.label for seat in facts.seats),
        scripted=facts.scripted,
        human=facts.human,
        supervisor=facts.supervised_by,
        steered=facts.steered,
    )


def _not_begun(planned: plan.Condition, rules: str | None) -> ConditionSessions:
    supervisor = planned.settings.get("supervisor's name")
    return ConditionSessions(
        planned.name,
        (),
        rules or planned.rules,
        planned.seats,
        scripted=planned.scripted,
        supervisor=str(supervisor) if supervisor else None,
    )


def _source(session: Session) -> str:
    return session.facts.trial.experiment if session.facts.trial else ""


def _pooled(placed: Sequence[Placed], pattern: str) -> list[Placed]:
    """One that the pattern does not fit stays as it is. Unlike rules and kinds of team still stay apart."""
    names = [_captured(condition, pattern) for condition, _ in placed]
    if not any(names):
        known = listed(condition.name for condition, _ in placed)
        raise InputError(f"the group '{pattern}' captures nothing in the name of any run; they are {known}")
    arms: dict[Hashable, list[Placed]] = defaultdict(list)
    for name, (run, source) in zip(names, placed, strict=True):
        kind = (name, len(run.seats), run.scripted, run.human, run.supervisor, run.steered)
        arms[kind if name else run].append((replace(run, name=name or run.name), source))
    pooled = []
    for arm in arms.values():
        shown = {run.rules for run, _ in arm if _depends_on_its_rules(run)}
        shared = shown.pop() if len(shown) == 1 else None
        by_rules: dict[str, list[Placed]] = defaultdict(list)
        for run, source in arm:
            by_rules[shared if shared and _fits(run, shared) else run.rules].append((run, source))
        pooled += [(_joined([run for run, _ in own], rules), own[0][1]) for rules, own in by_rules.items()]
    return pooled


def _captured(condition: ConditionSessions, pattern: str) -> str | None:
    """The pattern sees the run's own name, and marks such as ` (steered)` are put back after."""
    facts = condition.sessions[0].facts if condition.sessions else None
    run = (run_of(facts) or _team_name(facts)) if facts else condition.name
    try:
        match = compile_pattern(pattern).search(run, timeout=MOST_SECONDS)
    except (TimeoutError, MemoryError):
        raise ran_away(pattern, f"the name {run!r}") from None
    name = next(filter(None, match.groups()), None) if match else None
    return name and name + condition.name.removeprefix(run)


def _depends_on_its_rules(run: ConditionSessions) -> bool:
    """An imported run's rules are unknown if it crashed or never conflicted. Then they decided nothing."""
    if run.rules == UNKNOWN_RULES:
        return any(session.verdict.merge in ("conflict", "identical") for session in run.judged)
    return bool(run.judged)


def _fits(run: ConditionSessions, rules: str) -> bool:
    is_alike = solo_family(run.rules) == solo_family(rules)
    return not run.judged or (is_alike and not _depends_on_its_rules(run))


def _joined(runs: Sequence[ConditionSessions], rules: str) -> ConditionSessions:
    has_plan = any(run.planned is not None for run in runs)
    return replace(
        next((run for run in runs if run.judged), runs[0]),
        rules=rules,
        sessions=[session for run in runs for session in run.sessions],
        planned=sum(run.planned or len(run.sessions) for run in runs) if has_plan else None,
        retried=[facts for run in runs for facts in run.retried],
    )


def _with_unique_names(placed: Sequence[Placed]) -> list[ConditionSessions]:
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

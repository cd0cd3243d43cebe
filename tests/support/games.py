"""Factorial experiments that never ran: the real layout of trials, with results that a test makes up."""

from types import SimpleNamespace

from pairlab.delegation.analysis import analyse_estimated
from pairlab.delegation.decision import decide
from pairlab.delegation.factorials import find_factorials, find_proxy
from pairlab.delegation.selection import select
from pairlab.experiments.history import EarlierRuns, make_record
from pairlab.record import events as ev
from pairlab.record.experiment import write_experiment
from pairlab.record.settings import Spec
from pairlab.record.verdict import FeatureResult, Merge, Verdict
from pairlab.reports import ConditionSessions, Corpus, Session
from pairlab.reports.facts import Facts, SeatFacts, VerdictFacts
from pairlab.seats.bot.personas import read_bot
from tests.support.experiments import design_of
from tests.support.library import append, settings_of

GOOD, POOR, THIRD = "bot:careful", "bot:silent", "bot:ignores"


def factorial(task, strategies=(GOOD, POOR), *, players=2, swap=True, more=(), **fields):
    condition = {"name": "style", "seats": [strategies] * players, "swap": swap}
    return design_of(task, condition, *more, **fields)


def verdict_of(job, results):
    """`results` is an outcome, or (alone, merged) for each seat. A `merged` of None is a conflict."""
    if isinstance(results, str):
        return Verdict(outcome=results, rules="strict")
    features = [
        FeatureResult(feature=feature, seat=seat, alone=alone, merged=merged)
        for feature, seat, (alone, merged) in zip(job.features, "ABCD", results, strict=False)
    ]
    merged = [result.merged for result in features]
    outcome = "conflict" if None in merged else "pass" if all(merged) else "tests_failed"
    merge = Merge(status="conflict" if outcome == "conflict" else "clean")
    return Verdict(outcome=outcome, rules="strict", merge=merge, features=features)


def jobs_of(design):
    return [design.job(trial) for trial in design.trials]


def corpus_of(design, play, *, jobs=None, task_of=lambda job: job.task.name):
    """`play(job)` gives a session's results, or None if it never began."""
    sessions = [
        _session(design, job, task_of(job), verdict_of(job, results))
        for job in jobs or jobs_of(design)
        if (results := play(job))
    ]
    record = make_record(design, EarlierRuns(), design.trials, (), {})
    return Corpus(
        [design.folder], [ConditionSessions("all", sessions, "strict", ())], {design.folder: record}
    )


def _session(design, job, task, verdict):
    idle = {"end": None, "steps": 0, "cost": 0, "input_tokens": 0, "output_tokens": 0, "setup": {}}
    seats = [
        SeatFacts(name=name, kind="bot", label=seat.text, features=(feature,), **idle)
        for name, seat, feature in zip("ABCD", job.seats, job.features, strict=False)
    ]
    ruling = VerdictFacts(rules="strict", outcome=verdict.outcome, features=verdict.features)
    facts = Facts.model_construct(task=task, seats=seats, trial=job.trial)
    return Session(design.folder, facts, ruling, design.folder)


def write_folder(design, play):
    design.folder.mkdir()
    write_experiment(design.folder, make_record(design, EarlierRuns(), design.trials, (), {}))
    for number, (trial, job) in enumerate(zip(design.trials, jobs_of(design), strict=True)):
        if not (results := play(job)):
            continue
        settings = settings_of(job.task.name, [seat.text for seat in job.seats])
        seats = [
            seat.model_copy(update={"specs": (Spec(feature=feature, title="", text=""),)})
            for seat, feature in zip(settings.seats, job.features, strict=False)
        ]
        settings = settings.model_copy(update={"seats": tuple(seats), "trial": job.trial})
        trial.folder.mkdir(parents=True)
        append(
            trial.folder,
            ev.Started(version="0", id=f"{number:012x}", at="2025-03-10T12:00:00", settings=settings),
            *(ev.StatusChanged(seat=seat.name, status="ended", end="submitted") for seat in seats),
            ev.Judged(verdict=verdict_of(job, results)),
        )
    return design.folder


def by_skill(job):
    return [(seat.text == GOOD,) * 2 for seat in job.seats]


def by_luck(experiment):
    """What bots with chances draw for themselves, in one of many experiments."""

    def play(job):
        terms = SimpleNamespace(task=job.task.name, language="python")
        return [
            (read_bot(seat.text.removeprefix("bot:")).succeeds(terms, name, [feature], seed),) * 2
            for name, seat, feature in zip("ABCD", job.seats, job.features, strict=False)
            for seed in [job.seed + experiment * 2**31]
        ]

    return play


def decision_on(design, play, **more):
    (found,) = find_factorials(corpus_of(design, play, **more))
    return decide(analyse_estimated(select(found, find_proxy(None))))


def dilemma(job):
    """The poor style always passes alone and breaks the merge. The good one sometimes fails alone."""
    if any(seat.text == POOR for seat in job.seats):
        return [(seat.text == POOR or job.trial.repeat % 2 == 0, None) for seat in job.seats]
    return [(job.trial.repeat % 2 == 0,) * 2] * len(job.seats)

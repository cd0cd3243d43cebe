"""Success by condition, and everything that was kept out of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pairlab.reports import ConditionSessions, Corpus
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.corpus import judge_command
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Stacks, Table
from pairlab.reports.numbers import (
    pass_fields,
    rate_cells,
)
from pairlab.reports.rows import PassKind, pass_kind
from pairlab.text.wording import count, listed

MOST_PROBLEMS_SHOWN = 5
PASS_KINDS: dict[PassKind, str] = {
    "joint": "Joint",
    "identical": "Identical",
    "one_seat": "One seat's",
    "repaired": "Repaired",
}


def build(subject: ReportInput) -> Section:
    corpus = subject.corpus
    rows = [_row(condition) for condition in corpus.conditions]
    bars = [
        Bar(f"{condition.label}, n={rate.trials}", rate.value, rate.interval, int(not condition.is_solo))
        for condition in corpus.conditions
        for rate in [condition.rate()]
    ]
    blocks: list[Block] = [
        *_to_come(rows),
        *_kinds(corpus),
        _table(corpus, rows),
        Bars(
            name="success",
            caption="Sessions in which every feature passed, with 95% intervals clustered by task.",
            axis="Success",
            bars=bars,
        ),
        *_repaired(rows),
        *_passes(corpus),
        *_kept_out(corpus, rows),
    ]
    return Section(
        "Success by condition", blocks, {"conditions": rows, **_left_out(corpus)}, {"conditions": rows}
    )


def _row(condition: ConditionSessions) -> dict[str, Any]:
    rate, sessions = condition.rate(), condition.sessions
    unscored = sum(session.is_unscored for session in sessions)
    return {
        "name": condition.name,
        "sessions": len(sessions),
        **pass_fields(rate),
        "tasks": rate.clusters,
        "errors": sum(session.verdict.outcome == "error" for session in sessions),
        "unfinished": sum(session.verdict.outcome == "unfinished" for session in sessions) - unscored,
        "unscored": unscored,
        "retried": len(condition.retried),
        "planned": condition.planned,
        "carried": sum(bool(session.verdict.carried_by) for session in sessions),
        "identical": sum(pass_kind(session) == "identical" for session in sessions),
        "joint": sum(pass_kind(session) == "joint" for session in sessions),
        "repaired": sum(session.passed_by_repair for session in sessions),
        "seats": len(condition.seats),
        "rules": condition.rules,
        "scripted": condition.scripted,
        "human": condition.human,
        "steered": condition.steered,
        "supervisor": condition.supervisor,
    }


def _table(corpus: Corpus, rows: list[dict[str, Any]]) -> Table:
    counts = [
        "errors",
        "unfinished",
        *(key for key in ("unscored", "retried") if any(row[key] for row in rows)),
    ]
    cells = []
    for condition, row in zip(corpus.conditions, rows, strict=True):
        rate = condition.rate()
        kept_out = [str(row[key]) for key in counts]
        cells.append([condition.label, *rate_cells(rate), *kept_out])
    columns = ["Condition", "Passed", "Success", "95% interval", *map(str.capitalize, counts)]
    return Table(columns, cells, name="success")


def _to_come(rows: list[dict[str, Any]]) -> Iterator[Note]:
    if to_come := sum(max(0, (row["planned"] or 0) - row["sessions"]) for row in rows):
        yield Note(
            f"The experiment is not complete: {count(to_come, 'planned session')} yet to begin.", "warning"
        )


def _kinds(corpus: Corpus) -> Iterator[Note]:
    if any(condition.scripted for condition in corpus.conditions):
        yield Note(
            "Conditions marked (scripted) have a script or a bot in a seat. They say nothing about models.",
            "warning",
        )
    if steered := sum(len(condition.sessions) for condition in corpus.conditions if condition.steered):
        yield Note(
            f"An observer stepped into {count(steered, 'session')}, marked steered and kept apart. People"
            " tend to step in when things go badly, so the sessions that were left alone may look better"
            " than a fair sample would.",
            "warning",
        )
    by_rules: dict[str, list[str]] = {}
    for condition in corpus.conditions:
        by_rules.setdefault(condition.rules, []).append(condition.label)
    if len(by_rules) == 1:
        yield Note(f"Rules: {corpus.conditions[0].rules}.")
    else:
        each = "; ".join(f"{rules} for {listed(labels)}" for rules, labels in by_rules.items())
        yield Note(f"Rules: {each}. Scores under different rules are never pooled.")


def _repaired(rows: list[dict[str, Any]]) -> Iterator[Note]:
    if repaired := sum(row["repaired"] for row in rows):
        yield Note(
            f"These rates include {count(repaired, 'session')} whose merge conflicted, and passed only once"
            " it was repaired. Repairs, below, gives the rates without.",
            "warning",
        )


def _passes(corpus: Corpus) -> Iterator[Block]:
    teams = {team: Counter(map(pass_kind, team.judged)) for team in corpus.teams if team.judged}
    if not any(kinds["identical"] or kinds["one_seat"] for kinds in teams.values()):
        return
    has_repairs = any(kinds["repaired"] for kinds in teams.values())
    shown = {kind: name for kind, name in PASS_KINDS.items() if kind != "repaired" or has_repairs}
    cells = []
    for team, kinds in teams.items():
        shared = team.rate(lambda session: pass_kind(session) in ("joint", "identical"))
        counts = [str(kinds[kind]) for kind in shown]
        cells.append([team.label, *counts, *rate_cells(shared)])
    yield Table(
        ["Team", *shown.values(), "Joint or identical", "Success", "95% interval"],
        cells,
        "How teams passed. Joint: the merge joined different work. Identical: every seat handed in the same"
        " changes. One seat's: its work was tested in place of the merge, or its partners' work was empty or"
        " only a part of its own. Success here leaves out one seat's passes"
        f"{', and repaired ones' * has_repairs}.",
        name="passes",
    )
    yield Stacks(
        name="passes",
        caption="Each team's judged sessions, by how they passed.",
        axis="Share of judged sessions",
        parts=[*PASS_KINDS.values(), "Did not pass"],
        rows={
            team.label: [*(kinds[kind] for kind in PASS_KINDS), kinds[None]] for team, kinds in teams.items()
        },
    )


def _kept_out(corpus: Corpus, rows: list[dict[str, Any]]) -> Iterator[Note]:
    def total(key: str) -> int:
        return sum(row[key] for row in rows)

    if lone := [found.label for found, row in zip(corpus.conditions, rows, strict=True) if row["tasks"] == 1]:
        yield Note(
            f"There is one task in {listed(lone)}, so the interval takes sessions to be independent and"
            " holds for that task alone.",
            "warning",
        )
    if failed := sum(session.is_judged and session.verdict.outcome == "error" for session in corpus.sessions):
        yield Note(f"Counted as failures, as asked: {count(failed, 'harness error')}.")
    out = [
        count(number, noun)
        for number, noun in (
            (total("errors") - failed, "harness error"),
            (total("unfinished"), "unfinished session"),
            (total("retried"), "retried attempt"),
            (len(corpus.forks), "fork"),
            (len(corpus.copies), "duplicate session"),
        )
        if number
    ]
    if out:
        yield Note(f"Kept out of every rate: {listed(out)}.")
    if unscored := [session for session in corpus.sessions if session.is_unscored]:
        command = judge_command(corpus.folders_holding(unscored)[0], unscored[0].verdict.scoring)
        text = (
            f"Also kept out: {count(len(unscored), 'session')} with no verdict under these rules. Judge them:"
        )
        yield Note(text, "warning", command)
    for experiment in corpus.experiments.values():
        if features := [f"{found.task} feature {found.feature}" for found in experiment.left_out]:
            yield Note(f"Left out, since the reference failed in the sandbox: {listed(features, 12)}.")
    for folder, problem in list(corpus.problems.items())[:MOST_PROBLEMS_SHOWN]:
        yield Note(f"Not read: {problem if str(folder) in problem else f'{folder}: {problem}'}", "warning")
    if len(corpus.problems) > MOST_PROBLEMS_SHOWN:
        yield Note(f"In all, {len(corpus.problems)} could not be read. The JSON lists them.", "warning")


def _left_out(corpus: Corpus) -> dict[str, Any]:
    features = [found.model_dump() for plan in corpus.experiments.values() for found in plan.left_out]
    problems = [{"session": str(folder), "reason": reason} for folder, reason in corpus.problems.items()]
    return {
        "left_out": {"forks": len(corpus.forks), "duplicates": len(corpus.copies), "features": features},
        "problems": problems,
    }

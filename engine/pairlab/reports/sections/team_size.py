"""Success by the number of seats and of features."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pairlab.reports import ConditionSessions
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.numbers import (
    UNKNOWN,
    amount,
    fraction,
    pass_fields,
    rate_cells,
)
from pairlab.stats.rates import Rate, clustered_rate
from pairlab.text.wording import count


def build(subject: ReportInput) -> Section:
    parts = [
        (size, replace(condition, sessions=[one for one in condition.judged if len(one.work[1]) == size]))
        for condition in subject.corpus.conditions
        for size in sorted({len(session.work[1]) for session in condition.judged})
    ]
    parts.sort(key=lambda part: (part[0], len(part[1].seats)))
    tasks: dict[int, set[str]] = {}
    for size, part in parts:
        tasks.setdefault(size, set()).update(session.facts.task for session in part.judged)
    common = set.intersection(*tasks.values()) if tasks else set()
    is_uneven = any(own != common for own in tasks.values())
    rows: list[dict[str, Any]] = []
    cells, bars = [], []
    for size, part in parts:
        rate, alone = part.rate(), _alone(part)
        shared = part.rate(lambda session: session.passed if session.facts.task in common else None)
        rows.append(
            {**part.heading(), "seats": len(part.seats), "features": size}
            | {**pass_fields(rate), "alone_rate": alone.value}
            | {"common_judged": shared.trials, "common_passed": shared.hits}
        )
        extra = [UNKNOWN if part.is_solo else amount(alone.value), *([fraction(shared)] if is_uneven else [])]
        cells.append([part.label, f"{len(part.seats)} / {size}", *rate_cells(rate), *extra])
        label = f"{part.label}: {count(len(part.seats), 'seat')}, {count(size, 'feature')}"
        bars.append(Bar(label, rate.value, rate.interval, int(not part.is_solo)))
    columns = ["Condition", "Seats / features", "Passed", "Success", "95% interval", "Features alone"]
    caption = "Features alone is the share that passed on their own seat's work."
    if is_uneven:
        columns.append("Common tasks")
        caption += f" The last column counts only the {count(len(common), 'task')} run at every size."
    blocks: list[Block] = [
        Table(columns, cells, caption),
        Bars(
            name="team-size",
            caption="Success by team size, with 95% intervals clustered by task.",
            axis="Success",
            bars=bars,
        ),
        Note(
            "Teams with different numbers of features are not paired, and one with more has more that can"
            " fail. What can be compared is the share of features that pass alone, and each team's paired"
            " gap to a solo run of the same features."
        ),
    ]
    has_sizes = len(tasks) > 1 or any(size > 2 and not part.is_solo for size, part in parts)
    return Section("By team size", blocks if has_sizes else (), {"team_sizes": rows}, {"team_sizes": rows})


def _alone(condition: ConditionSessions) -> Rate:
    # CooperBench notes a feature's result alone only when it passed, so partial data would be biased upwards.
    return clustered_rate(
        (session.facts.task, bool(result.alone))
        for session in condition.judged
        if all(result.alone is not None for result in session.verdict.features)
        for result in session.verdict.features
    )

"""How often teams' work did not merge."""

from __future__ import annotations

from pairlab.reports import Session
from pairlab.reports.comparisons import ReportInput, compare
from pairlab.reports.document import Bar, Bars, Block, Section, Table
from pairlab.reports.numbers import (
    rate_cells,
    rate_fields,
)
from pairlab.reports.sections.gaps import cautions, gap_row, gap_table


def build(subject: ReportInput) -> Section:
    corpus = subject.corpus
    rates = {team: rate for team in corpus.teams if (rate := team.rate(_conflicted)).trials}
    rows, cells = [], []
    for team, rate in rates.items():
        rescued = sum(bool(session.conflicted) and session.passed for session in team.judged)
        counts = {"merges": rate.trials, "conflicts": rate.hits, "rescued": rescued}
        rows.append({**team.heading(), **counts, **rate_fields(rate)})
        cells.append([team.label, *rate_cells(rate), str(rescued)])
    blocks: list[Block] = [
        Table(
            ["Team", "Conflicts", "Rate", "95% interval", "Passed anyway"],
            cells,
            "What the plain merge found, before any rescue or repair was tried.",
        )
    ]
    if len(rates) > 1:
        bars = [Bar(team.label, rate.value, rate.interval, 1) for team, rate in rates.items()]
        caption = "Merges with a textual conflict, with 95% intervals clustered by task."
        blocks.append(Bars(name="conflicts", caption=caption, axis="Conflict rate", bars=bars))
    if comparisons := compare(subject.matched(list(rates)), _conflicted):
        caption = "The paired gap in conflict rate. Below 0, the condition conflicts less than its baseline."
        blocks += [gap_table(comparisons, caption), *cautions(comparisons)]
    tables = {"conflicts": rows, "conflict_comparisons": [gap_row(found) for found in comparisons]}
    return Section("Conflicts", blocks if rates else (), tables, tables)


def _conflicted(session: Session) -> bool | None:
    return session.conflicted

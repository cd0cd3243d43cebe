"""The same work under each set of rules that it was judged by, side by side."""

from __future__ import annotations

from pairlab.reports.comparisons import ReportInput, compare
from pairlab.reports.corpus import JUDGED
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.numbers import (
    pass_fields,
    rate_cells,
)
from pairlab.reports.sections.gaps import gap_row, gap_table


def build(subject: ReportInput) -> Section | None:
    # Repairs have a section of their own.
    conditions = [found.without_repair() for found in subject.corpus.conditions]
    every = dict.fromkeys(
        verdict.without_repair().scoring
        for condition in sorted(conditions, key=lambda condition: condition.is_solo)
        for session in condition.judged
        if session.facts.later
        for verdict in (session.verdict, session.facts.first, *session.facts.later)
        if verdict.outcome in JUDGED and verdict.rules != "cooperbench-unknown"
    )
    scored = {rules: {found: found.under(rules) for found in conditions} for rules in every}
    versions = [
        (condition, scored[rules][condition], colour)
        for condition in conditions
        for colour, rules in enumerate(every)
        if scored[rules][condition].judged
    ]
    if all(version.rules == condition.rules for condition, version, _ in versions) or (
        len(every) < 2 and all(condition.is_solo or condition.rules in every for condition in conditions)
    ):
        return None
    rows = [version.heading() | pass_fields(version.rate()) for _, version, _ in versions]
    cells, bars = [], []
    for _, version, colour in versions:
        rate = version.rate()
        cells.append([version.label, version.rules, *rate_cells(rate)])
        bars.append(Bar(f"{version.label}, {version.rules}", rate.value, rate.interval, colour))
    caption = "Success of the same work under each set of rules, with 95% intervals clustered by task."
    blocks: list[Block] = [
        Table(["Condition", "Rules", "Passed", "Success", "95% interval"], cells, text_columns=2),
        Bars(name="rules", caption=caption, axis="Success", bars=bars),
    ]
    gaps = []
    for rules, own in scored.items():
        if comparisons := compare(subject.matched(list(own.values()))):
            blocks.append(gap_table(comparisons, f"The paired gap under {rules}."))
            gaps += [{"rules": rules, **gap_row(comparison)} for comparison in comparisons]
    if any(len(version.judged) < len(condition.judged) for condition, version, _ in versions):
        blocks.append(Note("Some sessions lack a verdict under some rules, so the totals differ.", "warning"))
    blocks.append(Note("For the whole report under one of them, give --rules NAME."))
    tables = {"by_rules": rows, "comparisons_by_rules": gaps}
    return Section("Under each set of rules", blocks, tables, tables)

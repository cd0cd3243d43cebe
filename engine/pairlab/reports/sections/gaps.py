"""The paired gap in success between solo and team, and between teams."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from pairlab.reports.comparisons import Comparison, ReportInput, compare, why_not_compared
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.numbers import (
    FEW_TASKS,
    UNKNOWN,
    amount,
    interval_fields,
    interval_in,
    p_value,
    span,
)
from pairlab.stats.bootstrap import paired_ratio
from pairlab.text.wording import count, listed

TITLE = "The paired gap"
LARGE_SHARE = 0.25
MOST_TOLD_IN_WORDS = 3


def build(subject: ReportInput) -> Section:
    comparisons = compare(subject.matched())
    rows = [gap_row(comparison) | _ratio(comparison) for comparison in comparisons]
    blocks: list[Block] = []
    if comparisons:
        if len(comparisons) <= MOST_TOLD_IN_WORDS:
            blocks += [Note(_finding(comparison), "finding") for comparison in comparisons]
        bars = [
            Bar(found.label, found.gain, found.gain_interval, int(found.gain < 0)) for found in comparisons
        ]
        caption = "The gain or loss on the same features, with 95% t intervals clustered by task."
        blocks += [
            gap_table(comparisons, "Success on the sets of features that were judged under both conditions."),
            Bars(name="gaps", caption=caption, axis="Gain in success (points)", bars=bars, unit="points"),
            _details(comparisons, rows),
            *cautions(comparisons),
        ]
    blocks += _likeness(subject, comparisons)
    return Section(TITLE, blocks, {"comparisons": rows}, {"comparisons": rows})


def gap_row(comparison: Comparison) -> dict[str, Any]:
    gap, first, second = comparison.gap, comparison.first, comparison.second
    return {
        "first": first.name,
        "second": second.name,
        "pairs": gap.pairs,
        "dropped": comparison.dropped,
        "tasks": gap.clusters,
        "first_rate": gap.first,
        "second_rate": gap.second,
        "gap": gap.difference,
        "se": gap.error,
        **interval_fields(gap.interval),
        "gain": comparison.gain,
        **interval_fields(comparison.gain_interval, "gain_"),
        "p": gap.p,
        "p_holm": comparison.corrected_p,
        "first_higher": gap.first_better,
        "second_higher": gap.second_better,
        "p_mcnemar": gap.mcnemar,
        "scripted": first.scripted or second.scripted,
        "human": first.human or second.human,
        "steered": first.steered or second.steered,
    }


def gap_table(comparisons: Sequence[Comparison], caption: str) -> Table:
    columns = [
        "Condition − baseline",
        "Condition",
        "Baseline",
        "Gap",
        "95% interval",
        "Holm p" if comparisons[1:] else "p",
    ]
    cells = [
        [
            found.label,
            amount(found.gap.second),
            amount(found.gap.first),
            amount(found.gain, "points"),
            span(found.gain_interval, "points"),
            p_value(found.corrected_p),
        ]
        for found in comparisons
    ]
    return Table(columns, cells, caption)


def cautions(comparisons: Sequence[Comparison]) -> Iterator[Note]:
    def where(holds: Sequence[bool]) -> str:
        labels = [found.label for found, is_so in zip(comparisons, holds, strict=True) if is_so]
        return "" if all(holds) else f" ({listed(labels, 3)})"

    gaps = [found.gap for found in comparisons]
    checks = {
        "With one task there is no interval": [gap.clusters == 1 for gap in gaps],
        "Where every task shows the same gap there is no interval": [gap.error == 0 for gap in gaps],
        "With five tasks or fewer, p cannot reach 0.05": [gap.clusters <= 5 for gap in gaps],
        f"With fewer than {FEW_TASKS} tasks, an interval is rough": [
            gap.clusters < FEW_TASKS and gap.interval is not None for gap in gaps
        ],
        "One task holds over a quarter of the pairs": [
            gap.clusters > 1 and gap.largest_share > LARGE_SHARE for gap in gaps
        ],
    }
    if found := [f"{text}{where(holds)}." for text, holds in checks.items() if any(holds)]:
        yield Note(" ".join(found), "warning")


def _finding(comparison: Comparison) -> str:
    gap = comparison.gap
    interval = f"95% interval {span(comparison.gain_interval, 'points')}" if gap.interval else "no interval"
    kind = "gain" if comparison.gain > 0 else "loss" if comparison.gain < 0 else "gap"
    return (
        f"On {count(gap.pairs, 'set')} of features from {count(gap.clusters, 'task')},"
        f" {comparison.second.label} passed {amount(gap.second)} and {comparison.first.label}"
        f" {amount(gap.first)}: a {kind} of {abs(comparison.gain) * 100:.1f} points ({interval})."
    )


def _ratio(comparison: Comparison) -> dict[str, Any]:
    ratio = paired_ratio(list(comparison.pairs.values()))
    return {
        "ratio": ratio.value,
        **interval_fields(ratio.interval, "ratio_"),
        "ratio_undefined_draws": ratio.undefined_draws,
    }


def _details(comparisons: Sequence[Comparison], rows: Sequence[dict[str, Any]]) -> Table:
    caption = (
        "Wins are the pairs in which the condition did better, and its baseline. The ratio is its success"
        " over the baseline's, with a 95% cluster bootstrap interval."
    )
    cells = []
    for found, row in zip(comparisons, rows, strict=True):
        ratio = amount(row["ratio"], "number")
        if interval := interval_in(row, "ratio_"):
            ratio += f" ({span(interval, 'number')})"
            ratio += "*" if row["ratio_undefined_draws"] else ""
        wins = f"{row['second_higher']} : {row['first_higher']}"
        cells.append([found.label, str(row["pairs"]), str(row["dropped"]), str(row["tasks"]), wins, ratio])
    if undefined := [row["ratio_undefined_draws"] for row in rows if row["ratio_low"] is not None]:
        caption += f" * In up to {max(undefined):,} draws the baseline never passed." * any(undefined)
    columns = ["Condition − baseline", "Pairs", "Dropped", "Tasks", "Wins", "Ratio"]
    if any(row["p_mcnemar"] is not None for row in rows):
        columns.append("McNemar p")
        for line, row in zip(cells, rows, strict=True):
            line.append(UNKNOWN if row["p_mcnemar"] is None else p_value(row["p_mcnemar"]))
    return Table(columns, cells, caption)


def _likeness(subject: ReportInput, comparisons: Sequence[Comparison]) -> Iterator[Note]:
    conditions = [condition for condition in subject.corpus.conditions if condition.judged]
    for found in comparisons:
        if found.first.steered or found.second.steered:
            yield Note(
                f"{found.label} is shown as asked, but steered sessions are no fair sample.", "warning"
            )
        elif difference := why_not_compared(found.first, found.second):
            yield Note(
                f"{found.label} is shown as asked, but the two differ in their {difference}.", "warning"
            )
    if any(
        found.first.rules != found.second.rules and not why_not_compared(found.first, found.second)
        for found in comparisons
    ):
        yield Note("Solo work is never merged, so all of CooperBench's sets of rules score it alike.")
    reasons = [
        reason for pair in itertools.combinations(conditions, 2) if (reason := why_not_compared(*pair))
    ]
    shown = [(found.first, found.second) for found in comparisons]
    if empty := [
        f"{other.label} − {one.label}" for one, other in subject.contrasts if (one, other) not in shown
    ]:
        yield Note(f"No set of features was judged under both sides of {listed(empty)}.", "warning")
    elif reasons and not (subject.baseline or subject.contrasts):
        yield Note(
            f"Conditions that differ in their {' or their '.join(sorted(set(reasons)))} are not compared."
            " To compare every condition with one, give --baseline NAME."
        )
    elif not comparisons and len(conditions) > 1:
        yield Note("No two conditions were judged on the same set of features, so there is no paired gap.")

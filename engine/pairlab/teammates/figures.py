"""The figures, tables and advice that live runs, replays and simulations share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlab.reports.corpus import Work
from pairlab.reports.document import Line, Note, Point, Stacks, Table
from pairlab.reports.numbers import amount, p_value
from pairlab.stats.bandit import GREEDY, UNIFORM, Ints, Policy
from pairlab.stats.bootstrap import Floats, numbered
from pairlab.stats.diversity import POLARISED, Diversity, Habits
from pairlab.text.wording import listed

POINTS = 20
PERIODS = 4
SELECTOR = "linucb"

SIGNIFICANT = 0.05
FEWEST_FOR_EACH = 3
"""Results for each candidate and type, on average, below which nothing is recommended."""
SCRIPTED = Note(
    "A bot or a script has a seat here, and its success is whatever it was given. These results test the"
    " plumbing, and say nothing about models.",
    "warning",
)


def compared_policies(alpha: float) -> dict[str, Policy]:
    """The selector and its baselines."""
    return {SELECTOR: Policy(alpha), "greedy": GREEDY, "uniform": UNIFORM}


def curve(label: str, totals: Floats) -> Line:
    """`totals` has a value for each round."""
    rounds = np.unique(np.linspace(0, len(totals), POINTS + 1).round().astype(int))
    return Line(
        label, [Point(int(number), float(totals[number - 1]) if number else 0.0) for number in rounds]
    )


def picks_over_time(
    name: str, picks: Ints, kinds: Ints, labels: Sequence[str], types: Sequence[str]
) -> Stacks:
    """`picks` and `kinds` are by run and round. A count is the mean over the runs."""
    rows = {}
    periods = np.array_split(
        np.arange(picks.shape[1]), max(1, min(PERIODS, picks.shape[1] // (3 * len(types))))
    )
    for kind, title in enumerate(types):
        for period in periods:
            own = picks[:, period][kinds[:, period] == kind]
            if len(own):
                counts = np.bincount(own, minlength=len(labels)) / len(picks)
                rows[f"{title}, {period[0] + 1}–{period[-1] + 1}"] = counts.round(1).tolist()
    caption = "Picks over time: who was chosen for each type, in each stretch of the rounds."
    return Stacks(name=name, caption=caption, axis="Share of picks", parts=labels, rows=rows)


def habits_table(heading: str, found: Mapping[str, Habits], *, is_repeated: bool) -> Table:
    columns = [heading, "Entropy", "Top share", "Lock-in round", "Greedy picks", *["Polarised"] * is_repeated]
    rows = [
        [
            name,
            amount(own.entropy, "number"),
            amount(own.top_share),
            f"{own.lock_in:.0f}",
            amount(own.greedy_fraction),
            *[amount(own.polarised)] * is_repeated,
        ]
        for name, own in found.items()
    ]
    caption = (
        "Signs of myopic or polarised choice. Entropy is 1 for even picks and 0 for one candidate. The"
        " lock-in round begins the last unbroken streak. A greedy pick took the best mean so far, once all"
        " were tried."
    )
    if is_repeated:
        caption += f" A run is polarised if one candidate has {POLARISED:.0%} of its picks."
    return Table(
        columns, rows, f"{caption} Concentration alone is no fault: a good learner concentrates too."
    )


@dataclass(frozen=True)
class Halving:
    units: Ints
    """Each round's unit. The rounds of one unit stay on one side of a split."""
    by: str


@dataclass(frozen=True)
class Advice:
    action: str
    """`wait`, `confirm`, `cheapest`, `fix` or `select`."""
    sentence: str

    def fields(self) -> dict[str, str]:
        return {"action": self.action, "recommendation": self.sentence}


def halving(works: Sequence[Work], kinds: Ints) -> Halving:
    """By base task, if every type has two. Or else by the next finer unit that it has two of."""
    for by, units in (
        ("base task", numbered([task for task, _ in works])),
        ("set of features", numbered(works)),
    ):
        if all(len(set(units[kinds == kind])) > 1 for kind in set(kinds)):
            return Halving(units, by)
    return Halving(np.arange(len(works)), "session")


def diversity_note(found: Diversity | None, halves: Halving) -> Note:
    if found is None:
        return Note(
            "The pool's diversity is not known yet: no type has two candidates with results to halve."
        )
    text = (
        f"Split-half diversity is {amount(found.value, 'points')} points (p {p_value(found.p)} against a pool"
        " of equals): the lead over the pool's mean, on one half of the results, of the candidate that was"
        f" best for the type on the other half. The halves are by {halves.by}."
    )
    if halves.by != "base task":
        text += " Some type has one base task, so this holds for these tasks alone."
    return Note(text)


def diversity_fields(found: Diversity | None, halves: Halving) -> dict[str, Any]:
    return {
        "diversity": {"value": round(found.value, 9), "p": found.p, "halves": halves.by} if found else None
    }


def advise(
    found: Diversity | None,
    results: int,
    leaders: Mapping[str, Sequence[str]],
    costs: Mapping[str, float | None],
    *,
    is_lopsided: bool = False,
) -> Advice:
    """`leaders` has each type's best candidates, and `costs` every candidate's mean cost.

    A lopsided log has hardly tried some candidate on some type. It may fail to show even a large
    difference, so it must never be taken to show that there is none.
    """
    wanted = FEWEST_FOR_EACH * len(costs) * max(1, len(leaders))
    if results < wanted or (found is None and not is_lopsided):
        more = f"at least {wanted - results} more" if results < wanted else "more"
        return Advice("wait", f"It is too early to recommend anyone, so gather {more} results first.")
    everywhere = [label for label in costs if all(label in best for best in leaders.values())]
    each = listed(f"{best[0]} for {kind}" for kind, best in leaders.items())
    is_shown = found is not None and found.p <= SIGNIFICANT and found.value > 0
    if is_lopsided and not is_shown:
        return Advice(
            "confirm",
            f"Go on with {everywhere[0] if everywhere else each}, and confirm that in a balanced experiment,"
            " since the rivals were tried too seldom to measure the lead.",
        )
    if not is_shown:
        known = {label: cost for label, cost in costs.items() if cost is not None}
        cheapest = f", {min(known, key=known.__getitem__)}" if len(set(known.values())) > 1 else ""
        return Advice(
            "cheapest",
            f"These {results:,} results show no difference between the candidates, so take the"
            f" cheapest{cheapest}, unless many more tasks are coming.",
        )
    if everywhere:
        return Advice(
            "fix", f"Keep to {everywhere[0]}, which leads on every type, once a balanced run confirms it."
        )
    return Advice(
        "select", f"The leader differs by type ({each}), so keep the selector if many tasks are coming."
    )

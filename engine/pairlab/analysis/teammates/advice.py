"""A pool's diversity in words, and the recommendation that follows from it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlab.analysis.loading.corpus import Work
from pairlab.analysis.report.document import Note
from pairlab.analysis.report.wording import amount, p_value
from pairlab.record.wording import listed
from pairlab.stats.diversity import Diversity
from pairlab.stats.linucb import Ints

SIGNIFICANT = 0.05
FEWEST_FOR_EACH = 3
"""Results for each candidate and type, on average, below which nothing is recommended."""
SCRIPTED = Note(
    "A bot or a script has a seat here, and its success is whatever it was given. These results test the"
    " plumbing, and say nothing about models.",
    "warning",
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


def numbered(values: Sequence[Hashable]) -> Ints:
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.array([places[value] for value in values], dtype=np.int64)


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

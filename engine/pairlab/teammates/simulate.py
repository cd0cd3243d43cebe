"""How many tasks a pool of known chances needs, and what each policy loses on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from pairlab.errors import InputError
from pairlab.reports.document import Block, HeatMap, Lines, Note, Section, Table
from pairlab.reports.numbers import amount
from pairlab.seats.bot.personas import read_chance
from pairlab.stats.bandit import (
    REFERENCE_BASE,
    TIE,
    Bools,
    Simulated,
    reference_pool,
    simulate,
)
from pairlab.stats.bootstrap import Floats
from pairlab.stats.diversity import habits, suffix_failure, true_diversity, wrong_lock_in
from pairlab.teammates.choice import MOST_CANDIDATES
from pairlab.teammates.figures import SELECTOR, compared_policies, curve, habits_table, picks_over_time
from pairlab.text.wording import count

DEFAULT_DIVERSITY = 0.2
ENOUGH = 0.8
"""The share of the possible gain at which a pool counts as learned."""
MOST_TYPES = 12
MOST_ROUNDS = 10_000_000


def read_pool(candidates: Sequence[str], diversity: float | None) -> Floats:
    """Each candidate is its chance on each type, with commas between. With none it is the built-in pool."""
    if not candidates:
        if diversity is not None and not 0 <= diversity <= REFERENCE_BASE:
            raise InputError(f"--diversity is {diversity:g}; give a number from 0 to {REFERENCE_BASE}")
        return reference_pool(DEFAULT_DIVERSITY if diversity is None else diversity)
    if diversity is not None:
        raise InputError("--diversity shapes the built-in pool; drop it, or drop --candidate")
    rows = [[_chance(part, text) for part in text.split(",")] for text in candidates]
    if not 2 <= len(rows) <= MOST_CANDIDATES:
        raise InputError(f"a pool has from 2 to {MOST_CANDIDATES} candidates; give --candidate once for each")
    for text, row in zip(candidates, rows, strict=True):
        if len(row) != len(rows[0]) or len(row) > MOST_TYPES:
            raise InputError(
                f"--candidate {text} has {count(len(row), 'chance')}; give every candidate one for each type,"
                f" and at most {MOST_TYPES}"
            )
    return np.array(rows)


def _chance(part: str, text: str) -> float:
    if (chance := read_chance(part)) is None:
        raise InputError(
            f"--candidate is {text!r}; give chances from 0 to 1, one for each type, as in 0.6,0.3"
        )
    return chance


def simulation_section(truth: Floats, *, tasks: int, runs: int, alpha: float = 1, seed: int = 0) -> Section:
    if tasks * runs > MOST_ROUNDS:
        raise InputError(f"--tasks times --runs may be at most {MOST_ROUNDS:,}; lower one")
    labels = [f"candidate {number + 1}" for number in range(len(truth))]
    types = [f"type {number + 1}" for number in range(truth.shape[1])]
    played = {
        name: simulate(truth, policy, tasks, runs, seed) for name, policy in compared_policies(alpha).items()
    }
    found = {name: habits(own.picks, own.rewards, len(truth)) for name, own in played.items()}
    diversity, selector = true_diversity(truth), played[SELECTOR]
    rows = [_row(name, own, truth) for name, own in played.items()]
    fixed_loss = float(truth.max(axis=0).mean() - truth.mean(axis=1).max())
    fixed = np.full(tasks, fixed_loss).cumsum()
    overtakes = _from_then_on(selector.regret.mean(axis=0) < fixed - TIE)
    sentence = _sentence(diversity, rows[0]["tasks_needed"], tasks)
    if diversity > TIE and fixed_loss <= TIE:
        beside_fixed = "One candidate is best on every type, so once it is found, keep to it."
    else:
        when = f"from task {overtakes:,} on" if overtakes else f"at no time within {count(tasks, 'task')}"
        beside_fixed = f"It is ahead of the best fixed candidate, were that known at the start, {when}."
    lines = [curve(name, own.regret.mean(axis=0)) for name, own in played.items()]
    blocks: list[Block] = [
        Note(sentence, "finding"),
        *[Note(beside_fixed)] * (diversity > TIE),
        Note(f"This is a simulation, of {count(runs, 'run')}. It says nothing about real models.", "warning"),
        HeatMap(
            name="teammates-pool",
            caption=f"The pool. A type's best leads the mean by {diversity * 100:.1f} points: its diversity.",
            axis="Chance of success",
            rows=labels,
            columns=types,
            values=truth.tolist(),
        ),
        _table(rows, tasks),
        Lines(
            name="teammates-regret",
            caption="Regret: the passes that a policy is expected to lose against the best for each type.",
            axis="Passes lost",
            x_axis="Task",
            lines=[*lines, curve("best fixed", fixed)],
            unit="number",
        ),
        picks_over_time("teammates-picks", selector.picks, selector.kinds, labels, types),
        habits_table("Policy", found, is_repeated=True),
    ]
    data = {
        "mode": "simulation",
        "chances": truth.round(9).tolist(),
        "diversity": round(diversity, 9),
        "tasks": tasks,
        "runs": runs,
        "tasks_needed": rows[0]["tasks_needed"],
        "overtakes_best_fixed": overtakes,
        "policies": rows,
        "habits": {name: asdict(own) for name, own in found.items()},
        "recommendation": sentence,
    }
    return Section("MACE-style selection, simulated", blocks, data)


def _from_then_on(holds: Bools) -> int | None:
    """The round from which it always holds, counting from 1."""
    return int(np.flatnonzero(~holds).max(initial=-1)) + 2 if holds[-1] else None


def _row(name: str, own: Simulated, truth: Floats) -> dict[str, Any]:
    diversity = true_diversity(truth)
    return {
        "policy": name,
        "regret": float(own.regret[:, -1].mean()),
        "regret_sd": float(own.regret[:, -1].std()),
        "tasks_needed": _from_then_on(own.shortfall <= (1 - ENOUGH) * diversity) if diversity > TIE else None,
        "wrong_lock_in": wrong_lock_in(own.picks, truth),
        "suffix_failure": suffix_failure(own.picks, own.kinds, truth),
    }


def _sentence(diversity: float, needed: int | None, tasks: int) -> str:
    if diversity <= TIE:
        return "The candidates are equal on every type, so there is nothing to learn: take the cheapest."
    gain = (
        f"{ENOUGH:.0%} of the {diversity * 100:.1f} points that the right teammates gain over uniform choice"
    )
    if needed is None:
        return f"This pool needs over {count(tasks, 'task')} for the selector to find {gain}; raise --tasks."
    return f"This pool needs about {count(needed, 'task')}: by then the selector's favourites collect {gain}."


def _table(rows: Sequence[dict[str, Any]], tasks: int) -> Table:
    cells = [
        [
            row["policy"],
            amount(row["regret"], "number"),
            amount(row["regret_sd"], "number"),
            f"{row['tasks_needed']:,}" if row["tasks_needed"] else "–",
            amount(row["wrong_lock_in"]),
            amount(row["suffix_failure"]),
        ]
        for row in rows
    ]
    caption = (
        f"Regret is after {count(tasks, 'task')}, with its standard deviation between runs. A wrong lock-in"
        " gives 90% of a run's picks to an inferior candidate. In a suffix failure, some type's best"
        " candidate is never picked for it in the second half."
    )
    return Table(
        ["Policy", "Regret", "SD", "Tasks needed", "Wrong lock-in", "Suffix failure"], cells, caption
    )

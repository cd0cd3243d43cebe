"""What the experiment command prints before a run and after one."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from pairlab.experiments.progress import Progress
from pairlab.record.experiment import LeftOut
from pairlab.text.clean import squeeze
from pairlab.text.wording import count


def describe_estimate(found: dict[str, Any]) -> str:
    rows = [
        [_label(one["name"], one["scripted"]), one["sessions"], one["finished"], _dollars(one["max_cost"])]
        for one in found["conditions"]
    ]
    left = found["sessions"] - found["finished"]
    lines = [
        f"{found['name']}: {count(found['groups'], 'group')} of features from"
        f" {count(found['tasks'], 'task')}, {count(found['repeats'], 'repeat')}",
        "",
        *_table(["condition", "sessions", "finished", "at most"], rows),
        "",
    ]
    if found["max_cost"] is None:
        unpriced = ", ".join(found["unpriced"])
        lines.append(f"{count(left, 'session')} to run. Their cost is not known: {unpriced} has no price.")
    elif found["max_cost"]:
        most = _dollars(found["max_cost"])
        lines.append(f"{count(left, 'session')} to run, for at most {most} and one last reply a seat.")
    else:
        lines.append(f"{count(left, 'session')} to run, at no cost.")
    if found["budget"] is not None:
        lines.append(f"Budget: {_dollars(found['budget'])}, of which {_dollars(found['spent'])} is spent.")
        if found["budget"] - found["spent"] < found["largest_reserve"]:
            needed = _dollars(found["largest_reserve"])
            lines.append(f"That is too little: a group starts only when up to {needed} is free for it.")
    elif found["max_cost"] != 0:
        lines.append("No budget is set; set one with --budget.")
    return "\n".join([*lines, f"Folder: {found['out']}"])


def describe_left_out(left_out: Sequence[LeftOut]) -> list[str]:
    """One line for the features that share a reason."""
    features: dict[tuple[str, str], list[str]] = defaultdict(list)
    for one in left_out:
        features[one.task, one.reason].append(str(one.feature))
    return [
        f"Left out: {task} feature {', '.join(numbers)}: {squeeze(reason, 600)}"
        for (task, reason), numbers in features.items()
    ]


def describe_ending(progress: Progress) -> str:
    rows = [
        [
            _label(one.name, one.scripted),
            one.planned,
            one.judged,
            one.passed,
            one.errors,
            "unknown" if progress.unpriced and not one.scripted else _dollars(one.cost),
        ]
        for one in progress.conditions
    ]
    judged = sum(one.judged for one in progress.conditions)
    lines = [*_table(["condition", "sessions", "judged", "passed", "errors", "cost"], rows), ""]
    lines += describe_left_out(progress.left_out)
    lines.append(f"{judged} of {count(len(progress.trials), 'session')} judged. {spending(progress)}.")
    if reason := squeeze(progress.reason, 600):
        lines.append(f"Not complete: {reason.removesuffix('.')}.")
    if progress.ending == "errors":
        lines.append("Mend the cause, and run the same command to try those again.")
    if judged:
        lines.append(f"See the results with: pairlab report {shlex.quote(str(progress.folder))}")
    return "\n".join(["", *lines])


def summarise_ending(progress: Progress) -> dict[str, Any]:
    conditions = [
        {
            "name": one.name,
            "scripted": one.scripted,
            "rules": one.rules,
            "sessions": one.planned,
            "judged": one.judged,
            "passed": one.passed,
            "errors": one.errors,
        }
        for one in progress.conditions
    ]
    return {
        "name": progress.name,
        "out": str(progress.folder),
        "ending": progress.ending,
        "reason": progress.reason or None,
        "sessions": len(progress.trials),
        "judged": sum(one.judged for one in progress.conditions),
        "errors": sum(one.errors for one in progress.conditions),
        "retried": sum(trial.retried for trial in progress.trials),
        "spent": None if progress.unpriced else round(progress.spent, 6),
        "budget": progress.budget,
        "left_out": [one.model_dump() for one in progress.left_out],
        "conditions": conditions,
    }


def spending(progress: Progress) -> str:
    if progress.unpriced:
        return f"At least {_dollars(progress.spent)} spent" if progress.spent else "Cost unknown"
    budget = "" if progress.budget is None else f" of {_dollars(progress.budget)}"
    return f"{_dollars(progress.spent)}{budget} spent"


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.2f}"


def _label(name: str, scripted: bool) -> str:
    return f"{squeeze(name, 100)} (scripted)" if scripted else squeeze(name, 100)


def _table(heading: list[str], rows: list[list[Any]]) -> list[str]:
    cells = [heading, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(["", name + " " * (widths[0] - cell_len(name)), *map(str.rjust, figures, widths[1:])])
        for name, *figures in cells
    ]

"""`pairlab fork --repeats`: runs the forks, and says how they compare."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import replace
from typing import Any

import typer

from pairlab.experiments.file import DEFAULT_CONCURRENCY
from pairlab.experiments.forks import CHANGED, UNCHANGED, RepeatedForks, RepeatOptions, repeated_forks
from pairlab.launch.fork import ForkOptions
from pairlab.reports.numbers import (
    amount,
    fraction,
    interval_fields,
    pass_fields,
    span,
)
from pairlab.text.clean import one_line, squeeze
from pairlab.text.events import lineage
from pairlab.text.wording import count, money
from pairlab_tui.cli.confirm import with_a_sandbox, with_trust
from pairlab_tui.cli.output import progress, say, say_json
from pairlab_tui.cli.signals import run_until_signalled
from pairlab_tui.cli.text_table import table


def repeat_fork(
    plan: ForkOptions, repeats: int, budget: float | None, concurrency: int | None, *, as_json: bool
) -> None:
    at_once = DEFAULT_CONCURRENCY if concurrency is None else concurrency
    options = RepeatOptions(repeats=repeats, budget=budget, concurrency=at_once)

    async def run(sandbox: str | None, trust: bool) -> bool:
        async with repeated_forks(replace(plan, sandbox=sandbox, trust=trust), options, progress) as batch:
            progress(f"Running {count(repeats * len(batch.forks), 'fork')} in {batch.folder}")
            try:
                return (await batch.run()).ending != "errors"
            finally:
                with contextlib.suppress(OSError):
                    if as_json:
                        say_json(_summarise(batch, plan))
                    else:
                        say(_describe(batch, plan))

    def attempt(trust: bool) -> bool:
        return with_a_sandbox(lambda sandbox: run_until_signalled(run(sandbox, trust)), plan.sandbox)

    if not with_trust(attempt, plan.trust):
        raise typer.Exit(1)


def _summarise(batch: RepeatedForks, plan: ForkOptions) -> dict[str, Any]:
    forked, difference = batch.forks[UNCHANGED].forked, batch.difference
    return {
        "parent": {"id": forked.parent, "event": forked.parent_event},
        "message": None if plan.message is None else {"from": _sender(plan), "text": plan.message},
        "dropped": plan.drop,
        "repeats": batch.options.repeats,
        "scripted": batch.scripted,
        CHANGED: _condition(batch, CHANGED) if CHANGED in batch.forks else None,
        UNCHANGED: _condition(batch, UNCHANGED),
        "difference": difference and {"value": difference[0], **interval_fields(difference[1])},
        "spent": batch.spent,
        "budget": batch.options.budget,
        "ending": batch.end.ending,
        "reason": batch.end.reason or None,
        "out": str(batch.folder),
    }


def _condition(batch: RepeatedForks, name: str) -> dict[str, Any]:
    rate, results = batch.rate(name), batch.results(name)
    return {
        **pass_fields(rate),
        "repaired": sum(result.repaired and result.is_finished and not result.steered for result in results),
        "errors": sum(result.outcome == "error" for result in results),
        "steered": sum(result.is_finished and result.steered for result in results),
        "sessions": [
            {"session": str(result.folder), "outcome": result.outcome or "unfinished"} for result in results
        ],
    }


def _describe(batch: RepeatedForks, plan: ForkOptions) -> str:
    changes = [f"message {plan.drop} left out"] * (plan.drop is not None)
    if plan.message is not None:
        changes.append(f'"{one_line(plan.message, 60)}" put in from {_sender(plan)}')
    heading = f"A {lineage(batch.forks[UNCHANGED].forked)}"
    lines = ["", f"{heading}. The change: {', and '.join(changes)}." if changes else f"{heading}.", ""]
    rows = [_row(batch, name) for name in batch.forks]
    lines += [*table([["", "passed", "rate", "95% interval", "errors", "failed by"], *rows]), ""]
    if difference := batch.difference:
        value, (low, high) = difference
        lines.append(
            f"Changed less unchanged: {amount(value, 'points')} points"
            f" (95% interval {span((low, high), 'points')})."
        )
        lines += ["The interval includes 0, so these forks do not show that the change matters."] * (
            low <= 0 <= high
        )
    if batch.scripted:
        lines.append("A seat is scripted, so these figures say nothing about models.")
    if steered := sum(_condition(batch, name)["steered"] for name in batch.forks):
        lines.append(f"Not counted above: {count(steered, 'steered fork')}.")
    budget = "" if batch.options.budget is None else f" of {money(batch.options.budget)}"
    spending = "Cost unknown" if batch.spent is None else f"{money(batch.spent)}{budget} spent"
    lines.append(f"{spending}. Saved in {shlex.quote(str(batch.folder))}")
    if batch.end.ending != "complete":
        lines.append(f"Not complete: {squeeze(batch.end.reason, 600).removesuffix('.') or 'interrupted'}.")
        lines.append(f"Carry on with: {_command(batch, plan)}")
    return "\n".join(lines)


def _row(batch: RepeatedForks, name: str) -> list[object]:
    rate, outcomes = batch.rate(name), batch.outcomes(name).most_common()
    repaired = _condition(batch, name)["repaired"]
    return [
        f"{name} (scripted)" if batch.scripted else name,
        fraction(rate) + f" ({repaired} repaired)" * bool(repaired),
        amount(rate.value),
        span(rate.interval),
        _condition(batch, name)["errors"],
        ", ".join(f"{outcome} {number}" for outcome, number in outcomes if outcome != "pass"),
    ]


def _sender(plan: ForkOptions) -> str:
    return (plan.sender or "").strip().upper()


def _command(batch: RepeatedForks, plan: ForkOptions) -> str:
    """It names the parent's folder, since `last` is now one of the forks."""
    flags = [
        ("--at", batch.forks[UNCHANGED].forked.parent_event),
        *(("--seat", spec) for spec in plan.seats),
        ("--message", plan.message),
        ("--from", plan.sender),
        ("--drop", plan.drop),
        ("--sandbox", plan.sandbox),
        ("--image", plan.image),
        ("--repeats", batch.options.repeats),
        ("--concurrency", batch.options.concurrency),
        ("--budget", batch.options.budget),
        ("--out", batch.folder),
    ]
    words = [str(word) for flag in flags if flag[1] is not None for word in flag]
    return shlex.join(["pairlab", "fork", str(plan.session), *words, *["--trust"] * plan.trust])

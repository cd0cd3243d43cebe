"""Picks among the verdicts that a session was given after its first, and prints them."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from pairlab.errors import InputError
from pairlab.record.later_verdicts import LaterVerdict, read_later_verdicts, summarise_later
from pairlab.record.rules import RULES, find_rules
from pairlab.record.state import State
from pairlab.record.verdict import Verdict
from pairlab.text.clean import squeeze
from pairlab_tui.cli.output import complain, say, say_json
from pairlab_tui.cli.telling import verdict_report


def readable_later(folder: Path, state: State) -> list[LaterVerdict]:
    """A damaged file of later verdicts must not keep the session itself from being shown."""
    try:
        return read_later_verdicts(folder, state)
    except InputError as error:
        complain(str(error))
        return []


def merge_report(verdict: Verdict) -> str:
    if verdict.outcome == "unfinished":
        return (
            "The patch applies."
            if verdict.merge.status == "none"
            else f"The merge is {verdict.merge.status}."
        )
    rules = RULES.get(verdict.rules)
    may_pass = verdict.outcome == "conflict" and rules and rules.rescues
    untried = "\n\nThese rules may yet rescue it, which takes tests: drop --merge-only." if may_pass else ""
    return verdict_report(verdict, ()) + untried


def show_later(folder: Path, state: State, later: LaterVerdict, *, as_json: bool) -> None:
    if as_json:
        say_json(summarise_later(folder, state, later))
        return
    say(
        merge_report(later.verdict)
        if later.merge_only
        else verdict_report(later.verdict, later.tested, state)
    )
    say(f"\nJudged again under {_conditions(later)}.")
    if first := state.verdict:
        say(f"The first verdict stays: {first.outcome}, under {squeeze(first.rules)}.")


def list_later(verdicts: Sequence[LaterVerdict]) -> str:
    lines = [f"  {_conditions(later)}: {later.verdict.outcome}" for later in verdicts]
    return "\n".join(["Judged again (see one with --rules NAME):", *lines])


def choose_later(
    session: str, state: State, verdicts: Sequence[LaterVerdict], rules: str, resolver: str | None
) -> LaterVerdict | None:
    """The verdict under these rules, or None where that is the session's first."""
    terms = state.origin.settings.terms
    name = terms.rules if rules.strip().lower() == terms.rules else find_rules(rules).name
    label = (resolver or "").strip().lower()
    by_key = {later.key: later for later in verdicts}
    tested, merged = by_key.get((name, label, False)), by_key.get((name, label, True))
    is_own = name == terms.rules and label in ("", (terms.resolver or "").lower())
    if tested or (is_own and (state.verdict or not merged)):
        return tested
    if merged:
        return merged
    if not label and (resolved := [later for later in verdicts if later.verdict.rules == name]):
        return resolved[-1]
    wanted = ["--rules", name, *(["--resolver", resolver] if resolver else [])]
    raise InputError(
        f"this work has no such verdict yet; get it with: pairlab judge {shlex.join([session, *wanted])}"
    )


def _conditions(later: LaterVerdict) -> str:
    resolver = f" with the resolver {later.resolver}" if later.resolver else ""
    return squeeze(f"{later.verdict.rules}{resolver}{', merge only' * later.merge_only}")

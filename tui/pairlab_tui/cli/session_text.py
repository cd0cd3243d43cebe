"""A session as plain text: its events as they happen, and its verdicts."""

from __future__ import annotations

import re
import shlex
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pairlab.config import repairs_folder
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.rules import RULES
from pairlab.record.settings import REPAIRER, SUPERVISOR
from pairlab.record.state import Entry, SeatState, State
from pairlab.record.summary import verdict_so_far
from pairlab.record.verdict import Case, Verdict
from pairlab.text.clean import clean, one_line, squeeze
from pairlab.text.events import (
    ENDS,
    PROTOCOL_TONES,
    describe,
    how_to_answer,
    lineage,
    merge_effect,
    protocols_of,
    seat_of,
    suite_result,
    told_of,
)
from pairlab.text.verdicts import explain, headline_of, merged_heading
from pairlab.text.wording import clock, count, money
from pairlab_tui.cli.output import say, say_json, text_width
from pairlab_tui.cli.text_table import table

if TYPE_CHECKING:
    from pairlab.record.later_verdicts import LaterVerdict
    from pairlab.session.connection import Connection

_EDIT_TOOLS = ("edit", "write")
_TOOLS_WITH_OWN_EVENT = (*_EDIT_TOOLS, "send_message", "wait", "submit")
_MOST_FAILURES = 5


async def narrate(connection: Connection, tell: Callable[[str], None], folder: Path | None = None) -> None:
    """With the folder of a running session, it also says how to answer when that waits for an observer."""
    state = State()
    async for update in connection.updates():
        if isinstance(update, ev.BaseEvent):
            before, state = state, fold(state, update)
            for line in _lines_for(update, before, state):
                tell(line)
            for line in how_to_answer(folder, update, before).splitlines() if folder else ():
                tell(f"        {line}")


def _lines_for(event: ev.Event, before: State, state: State) -> Iterator[str]:
    match event:
        case ev.Started():
            yield _heading(state)
            for seat in state.seats.values():
                titles = "; ".join(
                    f"feature {spec.feature}, {squeeze(spec.title, 70)}" for spec in seat.specs
                )
                yield f"  {seat.name}  {_who(seat)}: {titles}"
            if state.supervisor:
                yield f"  {SUPERVISOR} {_who(state.supervisor)}: the supervisor"
            if repairer := state.possible_seats.get(REPAIRER):
                yield f"  {REPAIRER} {_who(repairer)}: finishes the merge, if it conflicts"
            yield ""
        case ev.Advised():
            yield f"{clock(event.time)}   » the {event.protocol} to {', '.join(event.audience)}:"
            yield from _indented(event.text)
        case ev.Held() if before.seats[event.seat].held != event.action:
            if activity := state.activity(event.action):
                yield f"{_line(event, activity)}  {merge_effect(state, event)[0]}".rstrip()
        case ev.Sent():
            yield f"{clock(event.time)} {event.seat} » to {', '.join(event.to)}:"
            yield from _indented(event.text)
        case ev.ProtocolEvent() if event.text:
            who = ", ".join(filter(None, (squeeze(event.protocol, 40), told_of(event, state.seats))))
            yield f"{clock(event.time)}   {PROTOCOL_TONES[event.tone][0]} {who}:"
            yield from _indented(event.text)
        case ev.Snapshot(shared=True):
            pass
        case ev.Undelivered():
            yield f"{clock(event.time)} {event.seat} ✗ ended with a message unread"
        case ev.Snapshot(action=int(action)) if (activity := state.activity(action)) and (
            activity.event.tool in _EDIT_TOOLS
        ):
            # An edit is printed at its snapshot, so that it comes before the merge forecast that it causes.
            yield _line(event, activity)
        case ev.Result():
            activity = state.activity(event.action)
            is_shown = activity and (
                activity.event.tool in _TOOLS_WITH_OWN_EVENT or _caused_protocol_event(state, event.action)
            )
            if activity and not (event.ok and is_shown):
                yield _line(event, activity)
        case ev.Stepped(malformed=None) | ev.Acted():
            pass
        case _ if len(state.story) > len(before.story):
            yield _line(event, state.story[-1])


def _indented(text: str) -> Iterator[str]:
    for line in clean(text).split("\n"):
        yield from textwrap.wrap(line, text_width(), initial_indent=" " * 10, subsequent_indent=" " * 10)


def _caused_protocol_event(state: State, action: int) -> bool:
    since = (state.story[position].event for position in range(state.positions[action], len(state.story)))
    return any(isinstance(event, ev.ProtocolEvent) and event.action == action for event in since)


def _line(event: ev.Event, entry: Entry) -> str:
    return f"{clock(event.time)} {seat_of(entry) or ' '} {describe(entry)}"


def _heading(state: State) -> str:
    assert state.terms
    terms = state.terms
    sandbox = "no sandbox (not isolated)" if terms.sandbox == "none" else f"{terms.sandbox} sandbox"
    protocols = f" ({protocols_of(terms)})" if terms.guides else ""
    where = sandbox if terms.sandbox else "imported"
    return f"{squeeze(terms.task)}{protocols}, {squeeze(terms.rules)} rules, {where}"


def _who(seat: SeatState) -> str:
    member = seat.displaced or seat.member
    label = f"{squeeze(member.label, 60)}{' (scripted)' if member.scripted else ''}"
    return f"{label} and the observer" if seat.takeovers else label


def verdict_report(verdict: Verdict, tested: Sequence[ev.Tested], state: State | None = None) -> str:
    lines = [headline_of(verdict).banner, *textwrap.wrap(explain(verdict), text_width()), ""]
    runs = {(item.feature, item.on): suite_result(item.run) for item in tested}
    words = {None: "not run", True: "✓ passed", False: "✗ failed"}
    rows = [
        (
            f"feature {result.feature} ({result.seat})",
            runs.get((result.feature, "alone"), words[result.alone]),
            runs.get((result.feature, "merged"), words[result.merged]),
        )
        for result in verdict.features
    ]
    lines += table([("", "alone", merged_heading(verdict)), *rows])
    for item in tested:
        on = merged_heading(verdict) if item.on == "merged" else item.on
        failing = [_failure(case) for case in item.run.failures]
        for heading, names in (
            ("Failing", failing),
            ("Required, but skipped or never run,", item.run.missing_unexplained),
        ):
            if names and not (item.on == "merged" and verdict.merge.status == "none"):
                lines += ["", f"{heading} in feature {item.feature}, {on}:"]
                lines += [f"  {squeeze(name)}" for name in names[:_MOST_FAILURES]]
                lines += [f"  and {len(names) - _MOST_FAILURES} more"] * (len(names) > _MOST_FAILURES)
    if verdict.merge.set_aside:
        aside = "; ".join(f"{seat}: {', '.join(paths)}" for seat, paths in verdict.merge.set_aside.items())
        lines += ["", f"Changes to tests and their tools, set aside: {squeeze(aside, 400)}"]
    if adapted := sorted({path for item in tested for path in item.run.adapted}):
        lines += [f"Used only as far as they adapt to the source: {squeeze(', '.join(adapted), 400)}"]
    left_out = [(seat, file) for seat, files in (state.left_out if state else {}).items() for file in files]
    if left_out:
        lines += ["", "Left out of the work:"]
        lines += [
            f"  {seat}  {squeeze(file.path)} ({squeeze(file.why)})"
            for seat, file in left_out[:_MOST_FAILURES]
        ]
        lines += [f"  and {len(left_out) - _MOST_FAILURES} more"] * (len(left_out) > _MOST_FAILURES)
    return "\n".join(lines)


def session_report(folder: Path, state: State) -> str:
    if state.is_of_worktrees:
        return f"{worktrees_report(state)}\n\nSaved in {shlex.quote(str(folder))}"
    seats = [
        (
            seat.name,
            _who(seat),
            "supervised" if seat is state.supervisor else ENDS[seat.end] if seat.end else "had not ended",
            "" if state.started and state.started.imported and not seat.steps else _steps(seat),
            money(seat.cost) if seat.member.traits.uses_a_model else "",
        )
        for seat in state.all_seats.values()
    ]
    totals = f"{_heading(state)}: {count(state.messages, 'message')} in {clock(state.time)}"
    totals += f", with {count(state.interventions, 'intervention')}" if state.interventions else ""
    report = verdict_report(verdict_so_far(state), state.tested, state)
    if state.started and state.started.imported and (missing := state.started.imported.missing):
        report += f"\n\n{textwrap.fill(squeeze(missing, 2000), text_width(), break_long_words=False)}"
    origin = f", as a {lineage(state.forked)}" if state.forked else ""
    return "\n".join([report, "", totals, *table(seats), "", f"Saved in {shlex.quote(str(folder))}{origin}"])


def worktrees_report(state: State) -> str:
    rows = [
        (name, squeeze(tree.label), squeeze(tree.path, 4096), squeeze(tree.problem or tree.doing))
        for name, seat in state.present.items()
        if (tree := seat.worktree)
    ]
    merge, trunk = state.forecast, squeeze((state.trunk and state.trunk.branch) or "HEAD")
    if merge is None or merge.tree is None:
        lines = ["? The merge is not known."]
    elif merge.clashes:
        lines = [f"✗ The merge into {trunk} conflicts in {count(len(merge.clashes), 'file')}:"]
        lines += table([(f"  {squeeze(clash.path)}", ", ".join(clash.lines)) for clash in merge.clashes])
    else:
        lines = [f"✓ The merge into {trunk} is clean."]
    for name, files in state.left_out.items():
        lines += [f"Left out of {name}: {squeeze(file.path)} ({squeeze(file.why)})" for file in files]
    return "\n".join([*(table(rows) if rows else ["There is no worktree."]), "", *lines])


def _steps(seat: SeatState) -> str:
    steps = count(seat.steps, "step") + (f" ({seat.malformed} malformed)" if seat.malformed else "")
    return "" if seat.member.traits.is_person else steps


def merge_report(verdict: Verdict) -> str:
    if verdict.outcome == "unfinished":
        return (
            "The patch applies."
            if verdict.merge.status == "none"
            else f"The merge is {verdict.merge.status}."
        )
    rules = RULES.get(verdict.rules)
    may_pass = verdict.outcome == "conflict" and rules and rules.rescues
    untried = (
        "\n\nThese rules may still rescue it, but that needs the tests: drop --merge-only."
        if may_pass
        else ""
    )
    return verdict_report(verdict, ()) + untried


def show_later(folder: Path, state: State, later: LaterVerdict, *, as_json: bool) -> None:
    from pairlab.record.later_verdicts import summarise_later

    if as_json:
        say_json(summarise_later(folder, state, later))
        return
    say(
        merge_report(later.verdict)
        if later.merge_only
        else verdict_report(later.verdict, later.tested, state)
    )
    say(f"\nJudged again under {_conditions(later)}.")
    for name in filter(None, (rescue.session for rescue in later.verdict.rescues)):
        place = shlex.quote(str(repairs_folder() / squeeze(name)))
        say(f"See the repairer's work with: pairlab replay {place}")
    if first := state.verdict:
        say(f"The first verdict stays: {first.outcome}, under {squeeze(first.rules)}.")


def list_later(verdicts: Sequence[LaterVerdict]) -> str:
    lines = [f"  {_conditions(later)}: {later.verdict.outcome}" for later in verdicts]
    flags = "--rules NAME" + " and --repair" * any(later.verdict.repair for later in verdicts)
    return "\n".join([f"Judged again (see one with {flags}):", *lines])


def _conditions(later: LaterVerdict) -> str:
    resolver = f" with the resolver {later.resolver}" if later.resolver else ""
    repair = "".join(f" --repair {label}" for label in later.verdict.repair)
    return squeeze(f"{later.verdict.rules}{resolver}{repair}{', merge only' * later.merge_only}")


def _failure(case: Case) -> str:
    """For code that did not build or load, the name alone does not say what to fix."""
    cause = re.search(r"(?m)^(error\b|\S+\.go:\d+|E?\s*\w+Error\b).*(\n *--> .*)?", case.detail)
    return (
        f"{case.name}: {one_line(' '.join(cause[0].split()), 200)}"
        if cause and case.status == "error"
        else case.name
    )

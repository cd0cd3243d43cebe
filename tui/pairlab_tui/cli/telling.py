"""A session as plain text: its story as it happens, and the report at its end."""

from __future__ import annotations

import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.state import Entry, SeatState, State
from pairlab.record.summary import verdict_so_far
from pairlab.record.verdict import Verdict
from pairlab.session.connection import Connection
from pairlab.text.clean import clean, squeeze
from pairlab.text.events import (
    ENDS,
    PROTOCOL_TONES,
    clock,
    describe,
    lineage,
    money,
    protocols_of,
    seat_of,
    suite_result,
    told_of,
)
from pairlab.text.wording import count
from pairlab_tui.outcomes import HEADLINES, explain

_WHAT_NEXT = """Try next:
  pairlab replay last                         step through this session, from any seat
  pairlab play practice --with bot:careful    take a seat yourself, for five minutes
  pairlab doctor                              see which sandboxes and model keys you have
  pairlab run ledger --seat PROVIDER/MODEL --seat PROVIDER/MODEL"""

_TOLD_BY_THEIR_CHANGE = ("edit", "write")
_TOLD_ELSEWHERE = (*_TOLD_BY_THEIR_CHANGE, "send_message", "wait", "submit")
_WIDTH = 100
_MOST_FAILURES = 5


async def narrate(connection: Connection, tell: Callable[[str], None]) -> None:
    state = State()
    async for update in connection.updates():
        if isinstance(update, ev.BaseEvent):
            before, state = state, fold(state, update)
            for line in _lines_for(update, before, state):
                tell(line)


def _lines_for(event: ev.Event, before: State, state: State) -> Iterator[str]:
    match event:
        case ev.Started():
            yield _heading(state)
            for seat in state.seats.values():
                titles = "; ".join(
                    f"feature {spec.feature}, {squeeze(spec.title, 70)}" for spec in seat.specs
                )
                yield f"  {seat.name}  {_who(seat)}: {titles}"
            yield ""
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
            activity.event.tool in _TOLD_BY_THEIR_CHANGE
        ):
            # Before the forecast that follows from it, which the result would come after.
            yield _line(event, activity)
        case ev.Result():
            activity = state.activity(event.action)
            is_told = activity and (activity.event.tool in _TOLD_ELSEWHERE or _made_news(state, event.action))
            if activity and not (event.ok and is_told):
                yield _line(event, activity)
        case ev.Stepped(malformed=None) | ev.Acted():
            pass
        case _ if len(state.story) > len(before.story):
            yield _line(event, state.story[-1])


def _indented(text: str) -> Iterator[str]:
    for line in clean(text).split("\n"):
        yield from textwrap.wrap(line, _WIDTH, initial_indent=" " * 10, subsequent_indent=" " * 10)


def _made_news(state: State, action: int) -> bool:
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
    label = squeeze(seat.member.label, 60)
    return f"{label} (scripted)" if seat.member.scripted else label


def verdict_report(verdict: Verdict, tested: Sequence[ev.Tested], state: State | None = None) -> str:
    lines = [HEADLINES[verdict.outcome][0], *textwrap.wrap(explain(verdict), _WIDTH), ""]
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
    lines += table([("", "alone", "merged"), *rows])
    for item in tested:
        failing = [case.name for case in item.run.failures]
        for heading, names in (
            ("Failing", failing),
            ("Required, but skipped or never run,", item.run.missing),
        ):
            if names and not (item.on == "merged" and verdict.merge.status == "none"):
                lines += ["", f"{heading} in feature {item.feature}, {item.on}:"]
                lines += [f"  {squeeze(name)}" for name in names[:_MOST_FAILURES]]
                lines += [f"  and {len(names) - _MOST_FAILURES} more"] * (len(names) > _MOST_FAILURES)
    if verdict.merge.set_aside:
        aside = "; ".join(f"{seat}: {', '.join(paths)}" for seat, paths in verdict.merge.set_aside.items())
        lines += ["", f"Changes to tests, set aside: {squeeze(aside, 400)}"]
    left_out = [(seat, file) for seat, files in (state.left_out if state else {}).items() for file in files]
    if left_out:
        lines += ["", "Left out of the work:"]
        lines += [
            f"  {seat}  {squeeze(file.path)} ({squeeze(file.why)})"
            for seat, file in left_out[:_MOST_FAILURES]
        ]
        lines += [f"  and {len(left_out) - _MOST_FAILURES} more"] * (len(left_out) > _MOST_FAILURES)
    return "\n".join(lines)


def what_next() -> str:
    """`make demo` installs into an environment that the user's shell does not know."""
    activate = Path(sys.prefix, "bin", "activate")
    if shutil.which("pairlab") or not activate.is_file():
        return _WHAT_NEXT
    near = activate.relative_to(Path.cwd()) if activate.is_relative_to(Path.cwd()) else activate
    command = f"source {shlex.quote(str(near))}"
    return _WHAT_NEXT.replace("\n", f"\n  {command:<42}  put pairlab on this shell's PATH\n", 1)


def session_report(folder: Path, state: State) -> str:
    seats = [
        (
            seat.name,
            _who(seat),
            ENDS[seat.end] if seat.end else "had not ended",
            _steps(seat),
            money(seat.cost) if seat.member.traits.uses_a_model else "",
        )
        for seat in state.seats.values()
    ]
    totals = f"{_heading(state)}: {count(state.messages, 'message')} in {clock(state.time)}"
    report = verdict_report(verdict_so_far(state), state.tested, state)
    if state.started and state.started.imported and (missing := state.started.imported.missing):
        report += f"\n\n{textwrap.fill(squeeze(missing, 2000), _WIDTH, break_long_words=False)}"
    origin = f", as a {lineage(state.forked)}" if state.forked else ""
    return "\n".join([report, "", totals, *table(seats), "", f"Saved in {shlex.quote(str(folder))}{origin}"])


def _steps(seat: SeatState) -> str:
    steps = count(seat.steps, "step") + (f" ({seat.malformed} malformed)" if seat.malformed else "")
    return "" if seat.member.traits.is_person else steps


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

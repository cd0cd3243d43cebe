"""The parts of a session's record that a model is shown, and may quote."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.state import Activity, Entry, Message, State
from pairlab.vcs.diffs import patch
from pairlab.vcs.store import Store

Sort = Literal["spec", "message", "edit", "command", "output", "thought", "diff", "harness", "verdict"]


@dataclass(frozen=True)
class Passage:
    seq: int
    sort: Sort
    heading: str
    text: str


def passages_of(events: Sequence[ev.Event], state: State, store: Store) -> list[Passage]:
    """In the order of the log. No model is named, so that a reader cannot favour one."""
    first_reads = {
        (event.message, event.seat): event.seq for event in reversed(events) if isinstance(event, ev.Read)
    }
    found = [
        Passage(state.origin.seq, "spec", f"{seat.name} alone is given this feature", spec.text)
        for seat in state.seats.values()
        for spec in seat.specs
    ]
    for entry in state.story:
        found += _told(entry, first_reads)
    found += _final_diffs(events, state, store)
    found += [_verdict(event) for event in events if isinstance(event, ev.Judged)][-1:]
    return sorted((passage for passage in found if passage.text.strip()), key=lambda passage: passage.seq)


def _told(entry: Entry, reads: dict[tuple[int, str], int]) -> Iterator[Passage]:
    if isinstance(entry, Message):
        yield _message(entry, reads)
    elif isinstance(entry, Activity):
        yield from _activity(entry)
    elif isinstance(event := entry.event, ev.Stepped):
        yield Passage(event.seq, "thought", f"{event.seat} thinks, unheard", event.text or event.reasoning)
    elif isinstance(event, ev.Forecast):
        files = ", ".join(event.merge.files)
        text = f"the work now conflicts in {files}" if files else "the work now merges cleanly"
        yield Passage(event.seq, "harness", "The harness notes", text)
    elif isinstance(event, ev.StatusChanged):
        text = f"{event.seat} ends: {event.end or 'submitted'}"
        yield Passage(event.seq, "harness", "The harness notes", text)
    elif isinstance(event, ev.ProtocolEvent):
        yield Passage(event.seq, "harness", "The protocol notes", f"{event.label}: {event.text}")
    elif isinstance(event, ev.Tested) and not event.run.passed:
        failing = event.run.failures
        text = "\n".join(f"{case.name} {case.detail}" for case in failing) or event.run.output
        yield Passage(event.seq, "output", f"Feature {event.feature}'s hidden tests fail, {event.on}", text)


def _message(message: Message, reads: dict[tuple[int, str], int]) -> Passage:
    sent, fates = message.event, []
    for seat, receipt in message.receipts.items():
        if seq := reads.get((sent.seq, seat)):
            fates.append(f"{seat} reads it at #{seq}")
        else:
            fates.append(
                f"{seat} never gets it" if receipt.status == "undelivered" else f"no sign {seat} read it"
            )
    author = f"The experimenter, as {sent.seat}," if sent.inserted else sent.seat
    return Passage(sent.seq, "message", f"{author} says ({'; '.join(fates) or 'to no one'})", sent.text)


def _activity(activity: Activity) -> Iterator[Passage]:
    acted, result = activity.event, activity.result
    if acted.tool in ("send_message", "wait", "submit"):
        return
    text = "\n".join(value for value in acted.args.values() if isinstance(value, str))
    if activity.snapshot:
        paths = ", ".join(change.path for change in activity.snapshot.changes[:5])
        yield Passage(activity.snapshot.seq, "edit", f"{acted.seat} changes {paths} with {acted.tool}", text)
    else:
        # An imported log may have no snapshots to say what an edit changed.
        sort: Sort = "edit" if "edit" in acted.tool.lower() or acted.tool.lower() == "write" else "command"
        yield Passage(acted.seq, sort, f"{acted.seat} uses {acted.tool}", text)
    if result and (result.tests or not result.ok):
        yield Passage(result.seq, "output", f"{acted.seat} is told", result.output)


def _final_diffs(events: Sequence[ev.Event], state: State, store: Store) -> Iterator[Passage]:
    latest = {event.seat: event.seq for event in events if isinstance(event, ev.Snapshot | ev.Patched)}
    for name, seq in latest.items():
        seat = state.seats[name]
        try:
            text = seat.patch or patch(store, state.base, seat.tree).decode(errors="replace")
        except PairlabError:
            continue
        yield Passage(seq, "diff", f"{name}'s whole work, as it ended", text)


def _verdict(event: ev.Judged) -> Passage:
    verdict, words = event.verdict, {True: "passes", False: "fails", None: "was not run"}
    lines = [f"outcome: {verdict.outcome}", f"merge: {verdict.merge.status} {', '.join(verdict.merge.files)}"]
    lines += [
        f"{result.seat}'s feature {words[result.alone]} alone, and {words[result.merged]} merged"
        for result in verdict.features
    ]
    return Passage(event.seq, "verdict", "The verdict", "\n".join(lines))

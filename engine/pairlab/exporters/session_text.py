"""The words that the formats share, and outside text made fit to read."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Iterator

from pairlab.exporters.session import ExportSession
from pairlab.record import events as ev
from pairlab.record.settings import Call, Member
from pairlab.record.state import Activity, Message, SeatState
from pairlab.record.verdict import FeatureResult, Outcome, SuiteRun
from pairlab.text.wording import count

LONGEST_TEXT = 20_000

HEADLINES: dict[Outcome, str] = {
    "pass": "Passed",
    "conflict": "Failed: merge conflict",
    "tests_failed": "Failed: hidden tests",
    "patch_rejected": "Failed: patch rejected",
    "error": "Harness error",
    "unfinished": "Unfinished",
}
_ENDS: dict[ev.End | None, str] = {
    "submitted": "submitted",
    "step_limit": "ran out of steps",
    "cost_limit": "ran out of budget",
    "time_limit": "ran out of time",
    "context_limit": "ran out of context",
    "stopped": "was stopped",
    "failed": "failed",
    None: "had not ended",
}
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;:?]{0,64}[A-Za-z]")
# Controls, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """The text without colour and cursor codes, and with a stand-in for every other control."""
    text = _TERMINAL_CODE.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda found: chr(0x2400 + ord(found[0])) if found[0] < " " else "\ufffd", text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(visible(text[: limit * 8]).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def clipped(text: str) -> str:
    text = text.strip("\n")
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are left out here]\n{text[-half:]}"


def clock(seconds: float | None) -> str:
    """Empty where the time is not known."""
    if seconds is None or not math.isfinite(seconds):
        return ""
    minutes, seconds = divmod(int(max(0, seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def who(member: Member) -> str:
    if member.traits.is_person:
        return "a person"
    return f"{member.label} (scripted)" if member.scripted else member.label


def occupants(session: ExportSession, seat: SeatState) -> str:
    return ", then ".join(map(who, session.occupants(seat)))


def seat_facts(session: ExportSession, seat: SeatState) -> list[str]:
    kinds = {member.kind for member in session.occupants(seat)}
    facts = ["submitted, and on call" if seat.status == "on_call" else _ENDS[seat.end]]
    if seat.steps or kinds != {"human"}:
        facts.append(count(seat.steps, "step"))
    if kinds & {"model", "acp"}:
        cost = session.cost(seat)
        facts.append("cost unknown" if cost is None else "under $0.01" if 0 < cost < 0.01 else f"${cost:.2f}")
    return facts


def facts(session: ExportSession) -> Iterator[tuple[str, str]]:
    origin, terms = session.state.origin, session.terms
    yield "Session", session.id
    if date := _date(origin.at):
        yield "Date", date
    if session.seconds is not None:
        yield "Length", clock(session.seconds)
    yield "Rules", session.verdict.rules
    if terms.guides:
        yield "Protocols", ", ".join(guide.name for guide in terms.guides)
    if terms.sandbox:
        yield "Sandbox", terms.sandbox
    if isinstance(origin, ev.Forked):
        yield "Forked from", f"{origin.parent}, after event {origin.parent_event}"
    if imported := session.imported:
        yield (
            "Imported from",
            ", ".join(filter(None, (imported.source, imported.run_name, imported.framework))),
        )


def _date(text: str) -> str:
    try:
        return datetime.datetime.fromisoformat(text).strftime("%Y-%m-%d %H:%M %Z").strip()
    except ValueError:
        return ""


def suite(session: ExportSession, result: FeatureResult, on: str) -> tuple[bool | None, str]:
    """Whether a feature's tests passed `alone` or `merged`, and that in words."""
    passed = result.alone if on == "alone" else result.merged
    if passed is None:
        return None, "not run"
    run = suite_run(session, result.feature, on)
    if run and run.timed_out:
        return passed, "✗ timed out"
    words = run.counts if run and run.tally.ran else "passed" if passed else "failed"
    return passed, f"{'✓' if passed else '✗'} {words}"


def suite_run(session: ExportSession, feature: int, on: str) -> SuiteRun | None:
    return next((item.run for item in session.state.tested if (item.feature, item.on) == (feature, on)), None)


def receipts(message: Message) -> str:
    words = {"sent": "", "read": "read by", "undelivered": "never read by"}
    return ", ".join(
        f"{words[receipt.status]} {name}"
        for name, receipt in message.receipts.items()
        if words[receipt.status]
    )


def subject(call: Call) -> str:
    """What a call is about: its command, file or message."""
    for name in ("command", "path", "file_path", "text", "pattern"):
        if isinstance(value := call.args.get(name), str):
            return value
    return ""


def arguments(call: Call) -> list[tuple[str, str]]:
    if not call.args and call.raw and call.problem:
        return [("as written", call.raw)]
    return [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in call.args.items()
    ]


def outcome_of(activity: Activity | None) -> tuple[bool | None, str]:
    """Whether a tool did well, where that is worth saying, and a few words on what came of it."""
    if activity is None:
        return None, "not run"
    result = activity.result
    if result is None:
        return None, "no result"
    if result.timed_out:
        return False, "timed out"
    if result.tests:
        return not (result.tests.failed or result.exit_code), str(result.tests)
    if result.exit_code or not result.ok:
        return False, f"exit {result.exit_code}" if result.exit_code else "failed"
    if activity.snapshot:
        changes = activity.snapshot.changes
        return None, f"+{sum(item.added for item in changes)} −{sum(item.removed for item in changes)}"
    return None, ""


def team_news(event: ev.Event) -> str | None:
    """A line for an event that belongs among the messages."""
    match event:
        case ev.Forecast() if event.merge.files:
            return f"The merge now conflicts in {', '.join(event.merge.files)}"
        case ev.Forecast():
            return "The merge is clean again"
        case ev.Forked():
            return f"Forked here from session {event.parent}"
        case ev.Paused():
            return "Paused"
        case ev.Unpaused() | ev.Reopened():
            return "Resumed"
        case ev.ProtocolEvent():
            return event.text
        case ev.Notice() if event.level != "info":
            return f"{event.level.capitalize()}: {event.text}"
    return None


def news_heading(session: ExportSession, event: ev.ProtocolEvent) -> str:
    """A protocol's name and label for its news, and who heard it unless the whole team did."""
    told = f"to {', '.join(event.audience)}" if event.audience else "told to no seat"
    is_for_all = set(session.state.seats) <= set(event.audience)
    return one_line(f"{event.protocol}: {event.label}{'' if is_for_all else f' ({told})'}")


def change_verb(snapshot: ev.Snapshot) -> str:
    if not snapshot.shared:
        return "Changed"
    return "A shared change landed in" if snapshot.changes else "A shared change was already in its"


def chat_lines(session: ExportSession) -> Iterator[Message | tuple[ev.Event, str]]:
    """The messages, and between them the news of the whole team."""
    for entry in (session.state.story[position] for position in session.state.chat):
        if isinstance(entry, Message):
            yield entry
        elif news := team_news(entry.event):
            yield entry.event, news


def remark(session: ExportSession, sent: ev.Sent) -> str:
    """What a reader should know of a message's author."""
    if sent.inserted:
        return "inserted by the fork"
    return "scripted" if session.member(sent.seat, sent.seq).scripted else ""

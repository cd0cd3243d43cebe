"""Everything that is known about one entry."""

from __future__ import annotations

import json
from collections.abc import Mapping

from pairlab.record import events as ev
from pairlab.record.state import Activity, Entry, Message, Receipt, State
from pairlab.record.verdict import SuiteRun
from pairlab.text.clean import clean_line
from pairlab.text.events import INSERTED, PROTOCOL_TONES, describe, describe_event, suite_result
from pairlab.text.wording import clock, duration, money
from pairlab_tui.drawing.blocks import Block, Prose, Rule, verbatim
from pairlab_tui.drawing.boards import passages
from pairlab_tui.drawing.entries import Caveat, decision_words, is_the_observers

_CASE_MARKS = {"passed": ("✓", "good"), "skipped": ("–", "muted")}


def detail_title(entry: Entry) -> str:
    event = entry.event
    if isinstance(entry, Activity):
        tool = clean_line(entry.event.tool, 20)
        return f"Step {entry.step}: {tool}" if entry.step else tool
    if isinstance(entry, Message):
        return f"Message {entry.number}"
    if isinstance(event, ev.Advised):
        return "Message"
    return f"Step {event.number}" if isinstance(event, ev.Stepped) else "Details"


def detail_blocks(
    state: State, position: int, streamed_output: str, caveat: Caveat | None = None
) -> list[Block]:
    entry = state.story[position]
    by_hand = [Prose("The observer did this, having taken over the seat.", "warn"), Prose()]
    by_hand *= is_the_observers(state, entry.event)
    if isinstance(entry, Activity):
        reasons = _reasons(step_behind(state, position))
        return [*by_hand, *_hold(entry), *reasons, *_activity(entry, streamed_output)]
    if isinstance(entry, Message):
        fates = [Prose(_fate(receipt), lead=f"{name}  ") for name, receipt in entry.receipts.items()]
        if caveat:
            fates.append(Prose(caveat.words, "warn" if caveat.is_unknown else "muted"))
        if entry.event.inserted:
            fates.append(Prose(f"It was {INSERTED}: {entry.event.seat} did not write it.", "warn"))
        return [*by_hand, *verbatim(entry.event.text), Prose(), Rule("Delivery"), *fates, Prose()]
    if isinstance(entry.event, ev.Decided) and (activity := state.activity(entry.event.action)):
        return [*_moment(entry), *_arguments(clean_line(activity.event.tool, 40), activity.event.args)]
    return _moment(entry)


def step_behind(state: State, position: int) -> ev.Stepped | None:
    """The reply or script line that an entry is, or that asked for it."""
    event = state.story[position].event
    if isinstance(event, ev.Stepped):
        return event
    match event:
        # A submission's own entry is not drawn, so its step opens from the change of status.
        case ev.Acted() | ev.Sent(inserted=False) | ev.StatusChanged(end=None | "submitted"):
            pass
        case _:
            return None
    if is_the_observers(state, event):
        return None
    for earlier in range(position - 1, -1, -1):
        found = state.story[earlier].event
        if isinstance(found, ev.Forked) and event.seat in found.replaced:
            break
        if isinstance(found, ev.Stepped) and found.seat == event.seat:
            return found
    return None


def usage_of(step: ev.Stepped) -> str:
    """A reply's tokens, latency and cost, as far as they are known."""
    usage = step.usage or ev.Usage()
    tokens = {"in": usage.input_tokens, "cached": usage.cached_tokens, "out": usage.output_tokens}
    facts = [f"{number:,} tokens {name}" for name, number in tokens.items() if number is not None]
    if usage.latency is not None:
        facts.append(f"{usage.latency:.2f}s")
    cost = money(step.cost, precise=True)
    return " · ".join([*facts, cost]) if step.usage or step.cost else ""


def _fate(receipt: Receipt) -> str:
    return receipt.status if receipt.time is None else f"{receipt.status} at {clock(receipt.time)}"


def _section(title: str, text: str, note: str = "", style: str = "") -> list[Block]:
    return [Rule(title, note), *verbatim(text, style), Prose()] if text.strip() else []


def _as_text(value: object) -> str:
    return (
        value if isinstance(value, str) and value.strip() else json.dumps(value, indent=2, ensure_ascii=False)
    )


def _reasons(step: ev.Stepped | None) -> list[Block]:
    if step is None:
        return []
    usage = [Prose(facts, "muted"), Prose()] if (facts := usage_of(step)) else []
    return [*usage, *_section("Reasoning", step.reasoning, style="thought"), *_section("Reply", step.text)]


def _arguments(title: str, arguments: Mapping[str, object]) -> list[Block]:
    names = [clean_line(name, 40) for name in arguments]
    column = min(12, max(map(len, names), default=0)) + 2
    blocks: list[Block] = [Rule(title)]
    for name, value in zip(names, arguments.values(), strict=True):
        blocks += verbatim(_as_text(value), lead=f"{name}  ".ljust(column))
    return [*blocks, Prose()]


def _hold(activity: Activity) -> list[Block]:
    if decision := activity.decision:
        words = f"Held, and {decision_words(decision)}"
        return [*verbatim(words, "muted" if decision.approved else "bad"), Prose()]
    return [Prose("◆ Held: it waits for a decision.", "warn"), Prose()] if activity.is_pending else []


def _activity(activity: Activity, streamed_output: str) -> list[Block]:
    blocks = _arguments("Arguments", activity.event.args) if activity.event.args else []
    result = activity.result
    if result is None:
        return [*blocks, Rule("Output", "no result yet"), *verbatim(streamed_output), Prose()]
    said, took = describe(activity), duration(result.duration)
    note = f"{said.result} · {took}" if said.result not in ("", took) else took
    output = verbatim(result.output) if result.output.strip() else [Prose("(none)", "muted")]
    return [*blocks, Rule("Output", note, note_style=said.tone), *output, Prose()]


def _moment(entry: Entry) -> list[Block]:
    said = describe(entry)
    summary: list[Block] = [Prose(said.text, said.tone), Prose()]
    match event := entry.event:
        case ev.Stepped():
            return _step(event)
        case ev.Notice():
            return _section(event.level.capitalize(), event.text)
        case ev.Compacted():
            return [*summary, *_section("In place of the earlier steps", event.text)]
        case ev.Advised():
            return _section(f"The {event.protocol} to {', '.join(event.audience)}", event.text)
        case ev.Found() | ev.Paused() if event.text:
            return _section("Finding" if isinstance(event, ev.Found) else "Paused at a break", event.text)
        case ev.Decided():
            return [
                Prose(describe_event(event.model_copy(update={"why": ""})).text, said.tone),
                Prose(),
                *_section("Reason", event.why),
            ]
        case ev.TookOver():
            return [
                *summary,
                Prose(f"They had seen the whole session up to event {event.seen_up_to}."),
                Prose(),
            ]
        case ev.HandedBack():
            return [*summary, *_section(f"What {event.seat} is told", event.text)]
        case ev.ProtocolEvent():
            return _protocol_event(event)
        case ev.Tested():
            return [Prose(f"Tests of {said.text}", "strong"), Prose(), *suite_blocks(event.run)]
        case ev.Forecast():
            for clash in event.merge.clashes:
                summary.append(Rule(clean_line(clash.path)))
                for seat, spans in clash.lines.items():
                    lines = ", ".join(
                        str(first) if first == last else f"{first}–{last}" for first, last in spans
                    )
                    summary.append(Prose(f"at {lines or 'no line'}", lead=f"{clean_line(seat)}  "))
                summary.append(Prose())
    return summary


def _protocol_event(event: ev.ProtocolEvent) -> list[Block]:
    mark, tone = PROTOCOL_TONES[event.tone]
    told = f"Told to {', '.join(event.audience)}." if event.audience else "Seen only by the observer."
    told += f" It calls for {', '.join(event.wakes)}." if event.wakes else ""
    heading = Prose(clean_line(f"{mark} {event.protocol}: {event.label}"), tone)
    data = _section("Data", _as_text(event.data) if event.data else "")
    return [heading, Prose(), *passages(event.text), Prose(), Prose(told, "muted"), Prose(), *data]


def _step(step: ev.Stepped) -> list[Block]:
    blocks = [*_reasons(step), *_section("Malformed", step.malformed or "", style="warn")]
    for call in step.calls:
        title = f"Call: {clean_line(call.tool, 40)}"
        is_unread = call.raw and (call.problem or not call.args)
        blocks += _section(title, call.raw or "") if is_unread else _arguments(title, call.args)
        blocks += _section("Repaired", call.repair or "", style="warn")
    return blocks


def suite_blocks(run: SuiteRun, title: str = "Tests") -> list[Block]:
    blocks: list[Block] = [Rule(title, suite_result(run), note_style="good" if run.passed else "bad")]
    blocks += [
        Prose(f"{clean_line(name)} (required, did not run)", "bad", "– ") for name in run.missing or ()
    ]
    blocks += [Prose(f"Adapted to the source: {clean_line(path)}", "muted") for path in run.adapted]
    missing = set(run.missing or ())
    listed = [case for case in run.cases if case.name not in missing]
    for case in sorted(listed, key=lambda case: case.status in _CASE_MARKS):
        mark, tone = _CASE_MARKS.get(case.status, ("✗", "bad"))
        blocks.append(Prose(clean_line(case.name), tone, f"{mark} "))
        if case.detail:
            blocks += verbatim(case.detail, "muted", "    ")
    return [*blocks, Prose(), *_section("Output", run.output, duration(run.duration or None))]

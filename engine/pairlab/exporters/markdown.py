"""A transcript in Markdown. Outside text is only ever in a code span or a fence that it cannot close."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from pairlab.exporters import session_text
from pairlab.exporters.format import Format, Rendered
from pairlab.exporters.review import Review, about, citations, review_of
from pairlab.exporters.session import ExportSession
from pairlab.exporters.turns import Heard, Turn, parts_of
from pairlab.record import events as ev
from pairlab.record.state import Message, SeatState
from pairlab.text.clean import one_line, visible
from pairlab.text.fences import backticks_for
from pairlab.text.verdicts import explanation, headline_of, merged_heading
from pairlab.vcs.diffs import FileDiff

_WIDTH = 100


class Markdown(Format):
    suffix = ".md"

    def render(self, session: ExportSession) -> Rendered:
        path = self.place(session)
        review = review_of(session)
        blocks = [f"# {_span(session.terms.task)}: {headline_of(session.verdict)}"]
        blocks += [*_review(session, review), *_opening(session), *_verdict(session), *_chat(session)]
        for seat in session.all_seats:
            blocks += _steps(session, seat)
        for seat in session.seats:
            blocks += _work(session, seat)
        return Rendered(path, {path: ("\n\n".join(blocks) + "\n").encode()}, review.remarks)


def _review(session: ExportSession, review: Review) -> Iterator[str]:
    if why := review.why:
        yield "## Why it failed"
        yield from (_joined(f"**{why.title.capitalize()}**", about(why)), _prose(why.text))
        yield _cited(session, why.events)
    yield "## Findings"
    for finding in review.findings:
        events = ", ".join(f"#{one.event.seq}" for one in citations(session, finding.events))
        yield from (
            _joined(f"**{finding.title.capitalize()}**", about(finding), events),
            _prose(finding.text),
        )
    if not review.findings:
        yield "Nothing was found."
    if review.not_checked:
        yield f"Some kinds were not looked for: {'; '.join(map(_span, review.not_checked))}."
    if review.notes:
        yield "## Notes"
    for note in review.notes:
        yield _cited(session, [note.event])
        if note.text:
            yield _prose(note.text)


def _cited(session: ExportSession, seqs: Iterable[int]) -> str:
    return "\n".join(
        f"- {_joined(f'Event #{one.event.seq}', one.seat or '', _span(one.text, 160))}"
        for one in citations(session, seqs)
    )


def _opening(session: ExportSession) -> Iterator[str]:
    yield "## Session"
    yield "\n".join(f"- {name}: {_span(value)}" for name, value in session_text.facts(session))
    if session.imported and session.imported.missing:
        yield "Not in the record:"
        yield _prose(session.imported.missing)
    yield "## Seats"
    lines = []
    for seat in session.all_seats:
        facts = ", ".join(session_text.seat_facts(session, seat))
        lines.append(f"- **{seat.name}** {_span(session_text.occupants(session, seat))}: {facts}")
        lines += [f"  - Feature {spec.feature}: {_span(spec.title)}" for spec in seat.specs]
    yield "\n".join(lines)


def _verdict(session: ExportSession) -> Iterator[str]:
    verdict = session.verdict
    yield "## Verdict"
    yield f"**{headline_of(verdict)}.** {explanation(verdict, _span)}"
    if verdict.reason:
        yield _prose(verdict.reason)
    rows = [f"| Feature | Alone | {merged_heading(verdict).capitalize()} |", "|---|---|---|"]
    for result in verdict.features:
        alone, merged = (session_text.suite(session, result, on)[1] for on in ("alone", "merged"))
        rows.append(f"| {result.feature} | {alone} | {merged} |")
    yield "\n".join(rows)
    notes = [f"- Conflict in {_span(path)}" for path in verdict.merge.files]
    for seat in session.seats:
        paths = verdict.merge.set_aside.get(seat.name, ())
        notes += [
            f"- Set aside from {seat.name}'s work, as a change to tests: {_span(path)}" for path in paths
        ]
        notes += [
            f"- Left out of {seat.name}'s work: {_span(file.path)} ({_span(file.why)})"
            for file in seat.left_out
        ]
    if notes:
        yield "\n".join(notes)
    for item in session.state.tested:
        if item.run.adapted:
            adapted = ", ".join(map(_span, item.run.adapted))
            yield f"Adapted to the source for feature {item.feature}, {item.on}: {adapted}"
        if item.run.missing:
            yield f"Did not run for feature {item.feature}, {item.on}:"
            yield _fence(session_text.clipped("\n".join(item.run.missing)))
        if not item.run.passed and item.run.output.strip():
            yield f"Output of feature {item.feature}'s tests, {item.on}:"
            yield _fence(session_text.clipped(item.run.output))


def _chat(session: ExportSession) -> Iterator[str]:
    yield "## Chat"
    if not session.messages:
        yield f"No messages were sent{' between the seats' * bool(session.state.interventions)}."
    for line in session_text.chat_lines(session):
        if isinstance(line, Message):
            sent = line.event
            remark = f" ({words})" if (words := session_text.remark(session, sent)) else ""
            heading = f"**{sent.seat}{remark} to {', '.join(sent.to) or 'no one'}**"
            yield _joined(heading, session_text.time_of(sent), session_text.receipts(line), f"#{sent.seq}")
            yield _prose(sent.text)
        else:
            event, news = line
            if isinstance(event, ev.ProtocolEvent):
                yield _joined(_span(session_text.news_heading(session, event)), session_text.time_of(event))
                yield _prose(session_text.clipped(news))
            elif isinstance(event, ev.Decided | ev.HandedBack):
                yield _joined("**Steering**", session_text.time_of(event))
                yield _prose(session_text.clipped(news))
            else:
                yield _joined(_span(news), session_text.time_of(event), f"#{event.seq}")


def _steps(session: ExportSession, seat: SeatState) -> Iterator[str]:
    yield f"## Steps of {seat.name}: {_span(session_text.occupants(session, seat))}"
    parts = parts_of(session, seat)
    if not any(isinstance(part, Turn) for part in parts):
        yield "No steps are recorded."
    for part in parts:
        match part:
            case Turn():
                yield from _turn(part)
            case Heard():
                yield f"*Read a message from {part.message.event.seat}.*"
            case ev.Prompted(role="user"):
                yield "Told:"
                yield _prose(session_text.clipped(part.text))
            case ev.Snapshot():
                paths = ", ".join(_span(change.path) for change in part.changes)
                yield f"{session_text.change_verb(part)} {paths or 'files'}."
            case ev.Compacted():
                yield "*Its context was full, and was shortened.*"
            case ev.Notice():
                yield f"{part.level.capitalize()}: {_span(part.text, 1000)}"


def _turn(turn: Turn) -> Iterator[str]:
    step = turn.step
    title = f"step {step.number}" if step else "the observer's action" if turn.by_observer else "action"
    yield _joined(f"### {turn.member.name}, {title}", session_text.time_of(turn.event), f"#{turn.event.seq}")
    if step:
        for name, text in (
            ("Thought:", step.reasoning),
            ("Said:", step.text),
            ("Malformed:", step.malformed),
        ):
            if text and text.strip():
                yield name
                yield _prose(session_text.clipped(text))
    for call, activity in turn.calls():
        number = f"#{activity.event.seq}" if activity else ""
        yield _joined(f"Call: {_span(call.tool)}", session_text.outcome_of(activity)[1], number)
        if arguments := session_text.arguments(call):
            lines = (f"{name}:\n{text}" if "\n" in text else f"{name}: {text}" for name, text in arguments)
            yield _fence(session_text.clipped("\n".join(lines)))
        if activity and activity.result and activity.result.output.strip():
            yield "Result:"
            yield _fence(session_text.clipped(activity.result.output))


def _work(session: ExportSession, seat: SeatState) -> Iterator[str]:
    yield f"## Final changes of {seat.name}"
    files = session.final_diff(seat)
    if not files:
        yield "The record does not hold them." if files is None else "None."
    for file in files or ():
        conflict = "**conflicts**" if file.path in session.verdict.merge.files else ""
        size = "binary" if file.binary else f"+{file.added} −{file.removed}"
        yield _joined(f"### {_span(file.path)}", file.status, size, conflict)
        if file.hunks:
            yield _fence("\n".join(_diff_lines(file)), "diff")
        elif file.added or file.removed:
            yield "Too large to show; the `patch` format has it."


def _diff_lines(file: FileDiff) -> Iterator[str]:
    for hunk in file.hunks:
        yield f"@@ -{hunk.old_start},{hunk.old_count} +{hunk.new_start},{hunk.new_count} @@ {hunk.section}"
        yield from (f"{line.sign}{line.text}" for line in hunk.lines)


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _span(text: str, limit: int = 300) -> str:
    line = one_line(text, limit) or " "
    ticks, gap = backticks_for(line, 1), " " if "`" in line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def _fence(text: str, language: str = "text") -> str:
    text = visible(text)
    ticks = backticks_for(text)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _prose(text: str) -> str:
    """A fence does not wrap its lines."""
    lines = visible(text).strip("\n").split("\n")
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    return _fence("\n".join(map(wrapper.fill, lines)))

"""Harbor's Agent Trajectory Interchange Format: a file for each seat, all with one session_id.

A prompt is a `system` or `user` step, a message that the seat read a `user` step, and a reply or a person's
action an `agent` step. A shortened context is a `system` step with the text that replaced the old steps.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from pairlab.exporters.format import Format, Rendered, json_file
from pairlab.exporters.session import ExportSession
from pairlab.exporters.session_text import occupants
from pairlab.exporters.steering import steering_fields
from pairlab.exporters.turns import Heard, Part, Turn, parts_of
from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR, Member, SeatSettings
from pairlab.record.state import SeatState
from pairlab.text.redaction import map_text

VERSION = "ATIF-v1.8"

Fields = dict[str, Any]

_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class Atif(Format):
    def render(self, session: ExportSession) -> Rendered:
        folder = self.place(session)
        files = {
            folder / f"{seat.name}.trajectory.json": json_file(_strict(_trajectory(session, seat)))
            for seat in session.all_seats
        }
        return Rendered(folder, files)


def _trajectory(session: ExportSession, seat: SeatState) -> Fields:
    parts = parts_of(session, seat)
    steps = [{"step_id": number, **step} for number, step in enumerate(_steps(session, seat, parts), start=1)]
    prompts = [part for part in parts if isinstance(part, ev.Prompted)]
    tokens, is_scripted = session.tokens(seat), session.is_scripted(seat)
    imported, forked = session.imported, session.state.forked
    role = "The supervisor" if seat.name == SUPERVISOR else f"Seat {seat.name}"
    return {
        "schema_version": VERSION,
        "session_id": session.id,
        "trajectory_id": f"{session.id}-{seat.name}",
        "agent": _known(
            name=(imported.framework or imported.source) if imported else "pairlab",
            version="unknown" if imported else session.started.version,
            model_name=_model_name(session.occupant(seat.name)),
            tool_definitions=next((prompt.tools for prompt in reversed(prompts) if prompt.tools), None),
            extra={"kind": seat.member.kind, "label": occupants(session, seat), "scripted": is_scripted},
        ),
        "notes": f"{role} of {', '.join(session.state.seats)}: {occupants(session, seat)}.",
        "steps": steps,
        "final_metrics": _known(
            total_prompt_tokens=tokens.input_tokens,
            total_completion_tokens=tokens.output_tokens,
            total_cached_tokens=tokens.cached_tokens,
            total_cost_usd=session.cost(seat),
            total_steps=len(steps),
        ),
        "extra": _known(
            seat=seat.name,
            partners=[name for name in session.state.seats if name != seat.name],
            task=session.terms.task,
            features=[spec.feature for spec in seat.specs],
            end=seat.end,
            verdict=session.verdict.model_dump(exclude={"merge": {"tree"}}),
            chat=_chat(session, seat),
            forked_from=forked and {"session_id": forked.parent, "event": forked.parent_event},
            imported=imported and imported.model_dump(),
            **steering_fields(session),
        ),
    }


def _steps(session: ExportSession, seat: SeatState, parts: list[Part]) -> Iterator[Fields]:
    if not any(isinstance(part, ev.Prompted) for part in parts):
        # A trajectory may not be empty, and a seat with no prompt was still given its specs.
        holders = session.seats if seat.name == SUPERVISOR else [seat]
        specs = "\n\n".join(spec.text or spec.title for holder in holders for spec in holder.specs)
        yield {"source": "user", "message": specs, "extra": {"kind": "spec"}}
    forked = session.state.forked
    for part in parts:
        if fields := _step(part):
            event = part.event if isinstance(part, Turn | Heard) else part
            date = session.date_of(event)
            extra = _known(event=event.seq, seconds=event.time, **fields.pop("extra"))
            yield _known(
                timestamp=date and date.isoformat(timespec="milliseconds"),
                **fields,
                is_copied_context=True if forked and event.seq < forked.seq else None,
                extra=extra,
            )


def _step(part: Part) -> Fields | None:
    match part:
        case Turn():
            return _turn(part)
        case ev.Prompted():
            return {"source": part.role, "message": part.text, "extra": {"kind": "prompt"}}
        case Heard():
            sent = part.message.event
            message = f"Message from {sent.seat}:\n{sent.text}"
            return {"source": "user", "message": message, "extra": {"kind": "message", "from": sent.seat}}
        case ev.Compacted():
            extra = {"kind": "compacted", "drops_events_before": part.before}
            return {"source": "system", "message": part.text, "extra": extra}
    return None


def _turn(turn: Turn) -> Fields:
    step, member, calls = turn.step, turn.member, list(turn.calls())
    results = [
        {
            "source_call_id": call.id,
            "content": activity.result.output,
            "extra": _known(
                ok=activity.result.ok, exit_code=activity.result.exit_code, denied=activity.is_denied or None
            ),
        }
        for call, activity in calls
        if activity and activity.result
    ]
    fields: Fields = {
        "source": "agent",
        "message": step.text if step else "",
        "tool_calls": [
            _known(
                tool_call_id=call.id,
                function_name=call.tool,
                arguments=call.args,
                extra={"problem": call.problem, "raw": call.raw} if call.problem else None,
            )
            for call, _ in calls
        ]
        or None,
        "observation": {"results": results} if results else None,
        "extra": {"kind": member.kind, "scripted": member.scripted, "malformed": step and step.malformed},
    }
    fields["extra"]["taken_over"] = turn.by_observer or None
    if member.scripted or member.traits.is_person:
        # ATIF allows no reasoning on a step that asked no model.
        fields["extra"]["thought"] = (step and step.reasoning) or None
        return fields | {"llm_call_count": 0}
    if step is None:
        return fields
    usage = step.usage or ev.Usage()
    metrics = _known(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        cached_tokens=usage.cached_tokens,
        cost_usd=step.cost,
    )
    return fields | {
        "model_name": _model_name(member),
        "reasoning_content": step.reasoning or None,
        "metrics": metrics or None,
        # A step of an outside agent may be any number of calls.
        "llm_call_count": 1 if isinstance(member, SeatSettings) and member.model else None,
    }


def _chat(session: ExportSession, seat: SeatState) -> list[Fields]:
    """Every message from or to the seat, those that it never read included."""
    return [
        {
            "from": message.event.seat,
            "to": {name: receipt.status for name, receipt in message.receipts.items()},
            "text": message.event.text,
            "seconds": message.event.time,
            "inserted": message.event.inserted,
        }
        for message in session.messages
        if seat.name in (message.event.seat, *message.event.to)
    ]


def _model_name(member: Member) -> str | None:
    if isinstance(member, SeatSettings) and member.model:
        return member.model.model
    return member.label if member.kind == "model" else None


def _known(**fields: object) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def _strict(trajectory: Fields) -> object:
    """Strict parsers, pydantic's among them, refuse NaN and half a surrogate pair."""
    whole = map_text(trajectory, lambda text: _HALF_A_PAIR.sub("\ufffd", text))
    return json.loads(json.dumps(whole), parse_constant=lambda _: None)

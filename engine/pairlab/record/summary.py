"""The JSON summary that `run`, `show` and `judge` print."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairlab.record.events import Tested
from pairlab.record.state import SeatState, State
from pairlab.record.verdict import FeatureResult, Merge, Verdict


def summarise_verdict(task: str, verdict: Verdict, tested: Sequence[Tested]) -> dict[str, Any]:
    return {
        "task": task,
        "rules": verdict.rules,
        "outcome": verdict.outcome,
        "passed": verdict.outcome == "pass",
        "hidden_tests": verdict.hidden_tests,
        "checked": verdict.checked,
        "caveats": list(verdict.caveats),
        "merge": {"status": verdict.merge.status, "files": list(verdict.merge.files)},
        "features": {
            str(result.feature): {"alone": result.alone, "merged": result.merged}
            for result in verdict.features
        },
        "set_aside": {seat: list(paths) for seat, paths in verdict.merge.set_aside.items()},
        "left_out": [],
        "tests": [
            {
                "feature": item.feature,
                "on": item.on,
                **item.run.tally.model_dump(),
                "failing": [case.name for case in item.run.failures],
                "failed_before": list(item.run.failed_before),
                "missing": None if item.run.missing is None else list(item.run.missing),
                "adapted": list(item.run.adapted),
                "passes_with": list(item.run.passes_with),
            }
            for item in tested
        ],
        "reason": verdict.reason or None,
        "rescued_by": verdict.rescue.way if verdict.rescue else None,
        "rescues": [rescue.model_dump(exclude={"tree"}) for rescue in verdict.rescues],
    }


def summarise(folder: Path, state: State) -> dict[str, Any]:
    terms, imported = state.terms, state.started.imported if state.started else None
    return {
        "session": str(folder),
        **summarise_verdict(terms.task if terms else "", verdict_so_far(state), state.tested),
        "left_out": [
            {"seat": seat, **file.model_dump()} for seat, files in state.left_out.items() for file in files
        ],
        "seats": {name: _summarise_seat(seat, bool(imported)) for name, seat in state.seats.items()},
        "supervisor": _summarise_seat(state.supervisor) if state.supervisor else None,
        "repairer": _summarise_seat(state.repairer) if state.repairer else None,
        "messages": state.counted_messages,
        "interventions": state.interventions,
        "protocols": list(terms.protocols) if terms else [],
        "sandbox": terms.sandbox if terms else None,
        "seconds": state.time,
        "imported": imported.model_dump(exclude={"digest"}) if imported else None,
        "resumed_after_error": state.resumed_after_error,
        "parent": {"id": state.forked.parent, "event": state.forked.parent_event} if state.forked else None,
    } | (dict.fromkeys(("outcome", "passed", "rules")) if state.is_of_worktrees else {})


def verdict_so_far(state: State) -> Verdict:
    """The verdict, or for a session that has none yet, `unfinished` with the latest forecast."""
    # With no forecast, a live team has changed nothing. An imported one's merge is not known.
    is_untouched = len(state.seats) > 1 and state.terms and state.terms.sandbox
    return state.verdict or Verdict(
        outcome="unfinished",
        rules=state.terms.rules if state.terms else "",
        hidden_tests=not state.terms or state.terms.hidden_tests,
        merge=state.forecast or Merge(status="clean" if is_untouched else "none"),
        features=tuple(
            FeatureResult(feature=spec.feature, seat=seat.name)
            for seat in state.seats.values()
            for spec in seat.specs
        ),
    )


def _summarise_seat(seat: SeatState, is_imported: bool = False) -> dict[str, Any]:
    member = seat.displaced or seat.member
    is_uncounted = member.traits.is_agent and not (seat.input_tokens or seat.output_tokens)
    summary: dict[str, Any] = {
        "kind": member.kind,
        "label": member.label,
        "scripted": member.scripted,
        "features": [spec.feature for spec in seat.specs],
        "end": seat.end,
        "steps": seat.steps,
        "cost": None if seat.cost is None else round(seat.cost, 6),
        "malformed": seat.malformed,
        "input_tokens": None if is_uncounted else seat.input_tokens,
        "output_tokens": None if is_uncounted else seat.output_tokens,
        "agent": seat.agent.model_dump() if seat.agent else None,
        "held_seconds": seat.held_seconds,
        "takeovers": [
            {"from": one.began.seq, "to": one.ended and one.ended.seq, "seen_up_to": one.began.seen_up_to}
            for one in seat.takeovers
        ],
    }
    # In an import, a count of 0 is one that the log did not give.
    counts = ("steps", "input_tokens", "output_tokens") if is_imported else ()
    if seat.worktree:
        return summary | dict.fromkeys(("steps", "malformed", "input_tokens", "output_tokens"))
    return summary | {key: summary[key] or None for key in counts}

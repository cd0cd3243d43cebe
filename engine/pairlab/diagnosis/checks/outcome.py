"""What the verdict and the seats' endings say by themselves."""

from __future__ import annotations

from collections.abc import Iterator

from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, short_list
from pairlab.diagnosis.history import History
from pairlab.diagnosis.work import work_of
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.record.verdict import SuiteRun
from pairlab.session.chat import ENDINGS
from pairlab.text.clean import clip_middle

_LONGEST_REASON = 200


def harness_error(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    if history.verdict.outcome == "error":
        errors = [
            event for event in history.events if isinstance(event, ev.Notice) and event.level == "error"
        ]
        reason = _one_line(
            history.verdict.reason or (errors[-1].text if errors else "the log gives no cause")
        )
        judged = _judged(history)
        at = errors[-1].seq if errors else judged
        yield found("harness_error", None, f"The harness failed: {reason}.", at, judged, decisive=True)


def patch_rejected(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    if history.verdict.outcome == "patch_rejected":
        text = f"The work could not be applied: {_one_line(history.verdict.reason or 'git refused a patch')}."
        yield found("patch_rejected", None, text, _judged(history), decisive=True)


def fails_alone(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for result in history.verdict.features:
        is_solo = len(history.state.seats) == 1
        if result.merged and history.verdict.merge.status == "identical":
            continue
        if result.alone is False or (is_solo and result.merged is False):
            tested = _tested(history, result.feature, "alone") or _tested(history, result.feature, "merged")
            # The tests that fail on a team's merge need not be those that fail alone.
            how = _how(tested) if is_solo or (tested and tested.on == "alone") else ""
            how = how or (_how(tested) and f", and on the merge too{_how(tested)}")
            text = f"Feature {result.feature} fails on {result.seat}'s own work{how}."
            # What a seat built by way of a shared edit is in the base, and not in its work.
            work, aside = work_of(history, result.seat), history.verdict.merge.set_aside.get(result.seat, ())
            is_empty = work is not None and all(path in aside and is_test_file(path) for path in work)
            is_empty &= result.seat not in history.state.left_out
            if is_empty and history.state.base == history.first_base:
                did = "changed only tests" if work or aside else "left no change"
                text = f"Feature {result.feature} was never built: {result.seat} {did}."
            yield found(
                "fails_alone", result.seat, text, tested.seq if tested else _judged(history), decisive=True
            )


def fails_merged(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    is_merged = history.verdict.merge.status in ("clean", "identical")
    for result in history.verdict.features if is_merged else ():
        if result.merged is False and result.alone is not False:
            alone, merged = (_tested(history, result.feature, on) for on in ("alone", "merged"))
            text = f"Feature {result.feature} passes alone, and fails once merged{_how(merged)}."
            if result.alone is None:
                text = f"Feature {result.feature} fails on the merge{_how(merged)}, and was not tested alone."
            at = merged.seq if merged else _judged(history)
            yield found("fails_merged", None, text, at, alone.seq if alone else None, decisive=True)


def cut_short(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    for name, ended in history.endings.items():
        seat = history.state.seats[name]
        if seat.end and seat.end.endswith("_limit") and not seat.submitted:
            text = f"{name} {ENDINGS[seat.end].replace('has run', 'ran')} before it had submitted."
            yield found("cut_short", name, text, ended, decisive=name in history.failed_seats)


def failing_tests(run: SuiteRun) -> tuple[str, ...]:
    return tuple(case.name for case in run.failures) or run.missing or ()


def _how(tested: ev.Tested | None) -> str:
    if tested and tested.run.timed_out:
        return ", where its tests time out"
    names = failing_tests(tested.run) if tested else ()
    if tested and names and not tested.run.failures:
        return f", where {short_list(names, 2)} did not run"
    return f", in {short_list(names, 2)}" if names else ""


def _tested(history: History, feature: int, on: str) -> ev.Tested | None:
    return next((item for item in history.state.tested if (item.feature, item.on) == (feature, on)), None)


def _judged(history: History) -> int:
    verdicts = [event.seq for event in history.events if isinstance(event, ev.Judged)]
    return verdicts[-1] if verdicts else history.state.seq


def _one_line(reason: str) -> str:
    return clip_middle(" ".join(reason.split()).rstrip("."), _LONGEST_REASON)

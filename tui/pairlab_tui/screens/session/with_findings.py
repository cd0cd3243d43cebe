"""A session's screen with its findings: marks, a bar and a list, all for the observer alone."""

from __future__ import annotations

import asyncio
import bisect
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pairlab.record import events as ev
from pairlab.text.events import describe
from pairlab.text.wording import clock, count
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.narration import narrate
from pairlab_tui.screens.results import Jump, OverlayResult
from pairlab_tui.screens.session.review import Trail, review_apart, review_of
from pairlab_tui.screens.session.screen import SessionScreen
from pairlab_tui.screens.session.search import entry_of
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.footer_bars import ROWS_OF_TEXT, FindingBar
from pairlab_tui.widgets.timeline import Flag

if TYPE_CHECKING:
    from pairlab_tui.screens.session.findings_list import VerdictOverlay

TALL = 40
ROWS_OF_REASON = 7
LONG = 500
"""From this many events on, a review is worth a process of its own."""
REST_SECONDS = 1.5
REST_RATIO = 5
"""The wait after a review, as a multiple of the time that it took, so that a run is hardly slowed."""

FINDINGS_HELP: Sequence[str | tuple[str, str]] = (
    ("findings metrics", "findings, metrics"),
    ("previous_finding next_finding", "previous or next finding"),
    ("previous_evidence next_evidence", "step through its evidence"),
)


class DiagnosedScreen(SessionScreen):
    """The analysis reads the whole record, so a screen whose connection is a seat's never starts it."""

    BINDINGS = bindings(
        "findings", "metrics", "next_finding", "previous_finding", "next_evidence", "previous_evidence"
    )

    def __init__(self, files: FileCache, folder: Path | None, *, is_observer: bool) -> None:
        super().__init__(files, folder)
        self.trail, self.finding_bar = Trail(), FindingBar()
        self._reviewed = folder if is_observer else None
        self._is_stale, self._has_painted = asyncio.Event(), asyncio.Event()
        self._latest = 0
        self._is_bar_closed = self._has_stepped = False
        self._waiting_steps: list[int] = []
        self._verdict: VerdictOverlay | None = None

    def record(self) -> tuple[Sequence[ev.Event], Frame]:
        """Every event that the observer has, and the frame after them."""
        raise NotImplementedError

    def place_of(self, seq: int) -> float:
        """Where an event lies along the timeline."""
        raise NotImplementedError

    def may_open_on_reason(self) -> bool:
        """Whether the screen can go to the reason without taking the user from anything."""
        return False

    def evidence(self) -> Sequence[int]:
        finding = self.trail.picked or self.trail.reason
        return finding.events if finding and self.shows_findings else ()

    def on_mount(self) -> None:
        if self._reviewed:
            self.run_worker(self._keep_reviewing(self._reviewed))

    def on_stage_painted(self) -> None:
        """Loading the analysis any sooner would hold up the first frame."""
        self._has_painted.set()

    def on_screen_suspend(self) -> None:
        """Under an overlay that opens at once, the stage would never say that it was painted."""
        self._has_painted.set()

    @property
    def shows_findings(self) -> bool:
        return self._reviewed is not None and self.frame.perspective is None and self.offers("findings")

    def draw_findings(self, latest: int) -> None:
        """`latest` is the seq of the last event that there is."""
        if latest != self._latest:
            self._latest = latest
            self._is_stale.set()
        trail = self.trail
        findings = trail.findings if self.shows_findings else ()
        if self.stage:
            known = (finding for finding in findings if finding.at <= latest)
            self.stage.timeline.show_flags([Flag.of(finding, self.place_of(finding.at)) for finding in known])
        why = trail.review.heading if trail.review else ""
        if not findings or self._is_bar_closed:
            self.finding_bar.tell(None)
        elif trail.reason and not trail.index:
            # On a low screen, the evidence needs the rows once the user has read the reason.
            rows = ROWS_OF_TEXT if self._has_stepped and self.size.height < TALL else ROWS_OF_REASON
            event = trail.event if trail.picked else None
            causes = trail.review.diagnosis.causes if trail.review and trail.review.diagnosis else ()
            aside = f" · {causes[0]}" if causes and trail.reason.kind != "unknown" else ""
            self.finding_bar.tell(trail.reason, why, event, aside, rows)
        elif trail.index is not None:
            number, total = (place - bool(trail.reason) for place in (trail.index + 1, len(findings)))
            self.finding_bar.tell(trail.picked, f"{number} of {total}", trail.event)
        elif self._is_worth_rows() and not findings[0].good:
            first, cause = findings[0], next((finding.cause for finding in findings if finding.cause), None)
            aside = f" · also {cause}" if cause and not first.cause else ""
            is_why = trail.review and trail.review.has_failed and first.decisive
            self.finding_bar.tell(first, why if is_why else "Found", aside=aside)
        else:
            self.finding_bar.tell(None)

    def finding_hints(self) -> list[Hint]:
        if not self.shows_findings:
            return []
        if not (found := len(self.trail.findings) - bool(self.trail.reason)):
            return [Hint("findings", "findings")]
        steps = [Hint("previous_finding next_finding", "finding")]
        return [Hint("findings", count(found, "finding")), *(steps if self.trail.picked else [])]

    def action_findings(self) -> None:
        from pairlab_tui.screens.session.findings_list import FINDINGS, FindingList

        if self._may_show():
            self.push(FindingList(self.trail, self._tell_evidence, FINDINGS))

    def action_metrics(self) -> None:
        from pairlab_tui.screens.session.findings_list import METRICS, FindingList

        if self._may_show():
            self.push(FindingList(self.trail, self._tell_evidence, METRICS))

    def action_finding(self, direction: int) -> None:
        if not self._may_show():
            return
        if self.trail.review is None:
            self._waiting_steps.append(direction)
            return
        self.trail.step(direction)
        self._go_to_evidence()

    def action_evidence(self, direction: int) -> None:
        if self._may_show() and self.trail.review:
            self.trail.step_evidence(direction)
            self._go_to_evidence()

    def action_back(self) -> None:
        is_busy = self.search_hints() or (self.stage and self.stage.is_zoomed)
        if self.finding_bar.display and not is_busy:
            self._is_bar_closed, self.trail.index = True, None
            self.draw()
        super().action_back()

    def open_verdict(self, frame: Frame) -> None:
        from pairlab_tui.screens.session.findings_list import VerdictOverlay
        from pairlab_tui.widgets.sheets import VerdictSheet

        sheet = VerdictSheet(frame.state, frame.imported, is_timed=frame.is_timed)
        if self.shows_findings:
            self._verdict = VerdictOverlay(sheet, self.frame)
            self.push(self._verdict)
        else:
            self.open(sheet)

    def apply_result(self, result: OverlayResult) -> None:
        verdict, self._verdict = self._verdict, None
        if verdict and verdict.wants_findings:
            self.action_findings()
        elif (
            isinstance(result, Jump)
            and self.shows_findings
            and self.trail.picked
            and result.seq == self.trail.event
        ):
            self._go_to_evidence()
        else:
            super().apply_result(result)

    def _is_worth_rows(self) -> bool:
        """Whether the first finding shows unasked: after a failure, and before a verdict if there is room."""
        review = self.trail.review
        if review is None or review.diagnosis is None:
            return False
        return review.has_failed or (review.diagnosis.outcome == "unfinished" and self.size.height >= TALL)

    def _may_show(self) -> bool:
        if not self.shows_findings:
            self.say("Only the observer of a session's folder sees its findings and metrics.")
        return self.shows_findings

    def _go_to_evidence(self) -> None:
        if self.trail.picked is None:
            problems = self.trail.review.problems if self.trail.review else ()
            self.say(problems[0] if problems else "Nothing was found.")
            return
        self._is_bar_closed, self._has_stepped = False, True
        self._show_event(self.trail.event)

    def _show_event(self, seq: int) -> None:
        self.jump(seq)
        self.draw()
        event = self.event_at(seq)
        self.reveal(entry_of(event) if event else seq)

    def event_at(self, seq: int) -> ev.Event | None:
        events, _ = self.record()
        index = bisect.bisect_left(events, seq, key=lambda event: event.seq)
        return events[index] if index < len(events) and events[index].seq == seq else None

    def _tell_evidence(self, seq: int) -> tuple[str, str]:
        event, (_, frame) = self.event_at(seq), self.record()
        if event is None:
            return f"#{seq}", ""
        seat = f"{event.seat} " if isinstance(event, ev.SeatEvent) else ""
        activity, number = frame.state.activity(seq), f"#{seq}".rjust(len(str(frame.state.seq)) + 1)
        said = describe(activity) if activity else narrate(event, frame)
        return f"{number}  {clock(event.time)}" if frame.is_timed else number, f"{seat}{said}"

    async def _keep_reviewing(self, folder: Path) -> None:
        await self._has_painted.wait()
        while await self._is_stale.wait() and self.offers("findings"):
            self._is_stale.clear()
            began = time.monotonic()
            is_long = self._latest >= LONG
            review = await (review_apart(folder) if is_long else asyncio.to_thread(review_of, folder))
            if review.has_failed and (verdict := self.record()[1].state.verdict):
                review = replace(review, is_repaired=bool(verdict.repaired_by))
            self.trail.renew(review, self.event_at)
            self.draw()
            while self._waiting_steps:
                self.action_finding(self._waiting_steps.pop(0))
            if self.trail.reason and self.shows_findings and self.may_open_on_reason():
                self.trail.pick(0)
                self._show_event(self.trail.event)
            await asyncio.sleep(max(REST_SECONDS, REST_RATIO * (time.monotonic() - began)))

"""The list of a session's findings, from which to jump to their evidence, and its metrics."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from textual import events

from pairlab.diagnosis import KINDS, Diagnosis, Finding
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Prose, Rule
from pairlab_tui.drawing.findings import EvidenceBlock, FindingBlock, metric_blocks
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.screens.results import Jump, OverlayResult
from pairlab_tui.screens.session.review import Review, Trail
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.sheets import TabbedSheet, VerdictSheet

Tell = Callable[[int], tuple[str, str]]
"""Where an event is, and what it was."""

FINDINGS, METRICS = 0, 1
EVIDENCE_ROWS = 6

_SURENESS = "A fact comes from git or the harness. What is likely comes from reading the chat."


class FindingsSheet(TabbedSheet):
    DEFAULT_CSS = "FindingsSheet { max-width: 110; }"

    def __init__(self, trail: Trail, tell: Tell, view: int) -> None:
        super().__init__()
        self.view, self.trail, self._tell = view, trail, tell
        self.name_tabs(["Findings", "Metrics"])
        self.targets: dict[int, tuple[int, int]] = {}
        """By block, the finding and the event that it stands for."""
        self._drawn: object = None

    def show(self, frame: Frame) -> None:
        trail, review = self.trail, self.trail.review
        if trail.index is None and self.view == FINDINGS:
            trail.step(1)
        if (drawn := (review, trail.index, trail.event, self.view)) == self._drawn:
            return
        self._drawn, self.targets = drawn, {}
        blocks: list[Block] = [
            Prose(squeeze(why, 600), "warn") for why in (review.problems if review else ())
        ]
        if review is None:
            blocks.append(Prose("Reading the session…", "muted"))
        elif self.view == METRICS and review.metrics:
            blocks += metric_blocks(review.metrics)
        elif review.diagnosis:
            self._list(blocks, review, review.diagnosis)
        moves = [
            Hint("details", "go there"),
            Hint("previous_evidence next_evidence", "evidence"),
        ]
        self.hints = (*(moves if self.targets else ()), Hint("back", "close"))
        self.fill([*blocks, Prose()])

    def is_selected(self, index: int) -> bool:
        return index in self.targets and self.targets[index][0] == self.trail.index

    def action_move(self, rows: int) -> None:
        index = self.trail.index
        in_view = {position[0] for position, _ in self.viewport.visible()}
        is_in_view = any(map(self.is_selected, in_view))
        if index is None or not is_in_view or not 0 <= index + rows < len(self.trail.findings):
            self.scroll_rows(rows)
            return
        self.trail.pick(index + rows)
        self.bring_into_view()

    def action_part(self, direction: int) -> None:
        if self.targets:
            self.trail.step(direction)
            self.bring_into_view()

    def action_top(self) -> None:
        if self.targets:
            self.trail.pick(0)
            self.show(self.frame)
        super().action_top()

    def bring_into_view(self) -> None:
        self.show(self.frame)
        self.call_after_refresh(self._reveal)

    def _reveal(self) -> None:
        picked = list(filter(self.is_selected, self.targets))
        for index in (*picked[-1:], *picked[:1], *([0] if self.trail.index == 0 else [])):
            self.viewport.reveal(index)
        self.redraw()

    def _list(self, blocks: list[Block], review: Review, diagnosis: Diagnosis) -> None:
        listed = 0

        def add(title: str, note: str, findings: Sequence[Finding], if_none: str) -> None:
            nonlocal listed
            blocks.append(Rule(title, note))
            for index, finding in enumerate(findings, listed):
                for block, seq in self._rows(finding, index == self.trail.index):
                    blocks.append(block)
                    self.targets[len(blocks)] = (index, seq)
                blocks.append(Prose())
            blocks.extend([] if findings else [Prose(if_none, "muted"), Prose()])
            listed += len(findings)

        causes, groups = ", ".join(diagnosis.causes), review.headed(review.faults)
        if reason := self.trail.reason:
            add(review.heading, causes, [reason], "")
        for heading, faults in (groups if groups or reason else {review.heading: []}).items():
            add(heading, "" if listed else causes, faults, "Nothing was found.")
        for reading in review.readings:
            note = f"{count(len(reading.discarded), 'label')} discarded"
            add(f"As {squeeze(reading.model, 50)} read it", note, reading.findings, "It has no label.")
        if review.merits:
            add("What went well", "", review.merits, "")
        blocks += [*_not_checked(diagnosis), Prose(_SURENESS, "muted")]

    def _rows(self, finding: Finding, is_picked: bool) -> list[tuple[Block, int]]:
        block = FindingBlock(finding, self._tell(finding.at)[0], most_rows=16)
        rows: list[tuple[Block, int]] = [(block, finding.at)]
        if is_picked:
            first = max(0, finding.events.index(self.trail.event) + 1 - EVIDENCE_ROWS)
            told = {seq: self._tell(seq) for seq in finding.events[first : first + EVIDENCE_ROWS]}
            widest = max(len(place) for place, _ in told.values())
            for seq, (place, summary) in told.items():
                rows.append((EvidenceBlock(place.ljust(widest), summary, seq == self.trail.event), seq))
            if rest := len(finding.events) - len(told):
                rows.append((Prose(f"and {rest} more", "muted", lead="    "), finding.at))
        return rows


def _not_checked(diagnosis: Diagnosis) -> list[Block]:
    by_reason: dict[str, list[str]] = {}
    for kind, why in diagnosis.not_checked.items():
        by_reason.setdefault(why, []).append(KINDS[kind].title)
    reasons = [
        Prose(squeeze(f"{'; '.join(kinds)}: {why}", 900), "muted", "· ") for why, kinds in by_reason.items()
    ]
    return [Rule("Not looked for"), *reasons, Prose()] if reasons else []


class VerdictOverlay(Overlay):
    """A verdict, with a key that opens the findings."""

    BINDINGS = bindings("findings")

    wants_findings = False

    def __init__(self, sheet: VerdictSheet, frame: Frame) -> None:
        super().__init__(sheet, frame)
        sheet.hints = (Hint("findings", "findings"), *sheet.hints)

    def action_findings(self) -> None:
        self.wants_findings = True
        self.close()


class FindingList(Overlay):
    BINDINGS = bindings("details", "next_evidence", "previous_evidence", "findings", "metrics")

    def __init__(self, trail: Trail, tell: Tell, view: int) -> None:
        self._list = FindingsSheet(trail, tell, view)
        self._trail, self._entered_at = trail, (trail.picked, trail.event)
        super().__init__(self._list, Frame())

    def on_mount(self) -> None:
        self._list.bring_into_view()

    def close(self, result: OverlayResult = None) -> None:
        if not isinstance(result, Jump) and (self._trail.picked, self._trail.event) != self._entered_at:
            self._trail.index = None
        super().close(result)

    def on_click(self, event: events.Click) -> None:
        index = self._list.block_under(event) if event.widget is self._list else None
        if index is not None and (target := self._list.targets.get(index)):
            self._trail.index, self._trail.event = target
            self.action_details()

    def action_details(self) -> None:
        if self._list.targets:
            self.close(Jump(self._trail.event))

    def action_evidence(self, direction: int) -> None:
        if self._list.targets:
            self._trail.step_evidence(direction)
            self._list.bring_into_view()

    def action_findings(self) -> None:
        self._turn_or_close(FINDINGS)

    def action_metrics(self) -> None:
        self._turn_or_close(METRICS)

    def _turn_or_close(self, view: int) -> None:
        if self._list.view == view:
            self.close()
        else:
            self._list.action_turn_to(view)

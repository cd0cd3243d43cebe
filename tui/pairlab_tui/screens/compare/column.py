"""One session's half of a comparison: its outcome, its chat and each seat's final diff."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from pairlab.diagnosis.comparison import Comparison, Side
from pairlab.record.state import Entry
from pairlab.session.connection import Connection
from pairlab.text.clean import squeeze
from pairlab.text.events import ENDS, describe, lineage, protocols_of, seat_of
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import count, money
from pairlab_tui.drawing.blocks import Block, Prose, Rule, first_rows, hang, joined, with_code, wrap
from pairlab_tui.drawing.findings import EvidenceBlock, FindingBlock
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import Panel
from pairlab_tui.widgets.pane import Pane, Tab
from pairlab_tui.widgets.story import ChatPane
from pairlab_tui.widgets.work import DiffPane

_PARTING = Rule("They part here", style="warn.bold")


@dataclass(frozen=True)
class _Stacked:
    blocks: Sequence[Block]

    def draw(self, width: int) -> list[Text]:
        return [row for block in self.blocks for row in block.draw(width)]


@dataclass(frozen=True)
class _Reason:
    side: Side
    most_rows: int = 100

    def draw(self, width: int) -> list[Text]:
        headline, why = headline_of(self.side.history.verdict), self.side.diagnosis.why
        rows = wrap(Text.assemble((headline.banner, f"{headline.tone}.bold")), width)
        if why:
            seat = (f" · {why.seat}", seat_style(why.seat, "bold")) if why.seat else ""
            words = Text.assemble(
                (why.title.capitalize(), "strong"), seat, ": ", with_code(squeeze(why.text, 1000))
            )
        else:
            words = Text(explain(self.side.history.verdict))
        return first_rows([*rows, *wrap(words, width)], self.most_rows, width)


@dataclass(frozen=True)
class _Team:
    side: Side

    def draw(self, width: int) -> list[Text]:
        rows, results = [], self.side.history.verdict.features
        marks = {True: ("✓", "good"), False: ("✗", "bad"), None: ("not run", "muted")}
        for seat in self.side.state.seats.values():
            member = seat.displaced or seat.member
            facts = [
                "scripted" * member.scripted,
                ENDS[seat.end] if seat.end else "",
                count(seat.steps, "step"),
            ]
            facts += [money(seat.cost)] * bool(member.traits.uses_a_model and seat.steps)
            words = Text.assemble(
                squeeze(member.label, 80), (f" · {' · '.join(filter(None, facts))}", "muted")
            )
            rows += hang(Text.assemble((f"{seat.name} ", seat_style(seat.name, "bold"))), words, width)
            for one in (result for result in results if result.seat == seat.name):
                words = Text.assemble(
                    f"Feature {one.feature}: alone ", marks[one.alone], ", merged ", marks[one.merged]
                )
                rows += hang(Text("  "), words, width)
        return rows


def _outcome_blocks(side: Side) -> list[Block]:
    state, diagnosis = side.state, side.diagnosis
    blocks: list[Block] = [_Reason(side)]
    entries = (_entry_of(side, seq) for seq in (diagnosis.why.events if diagnosis.why else ()))
    for seq, entry in sorted({entry.event.seq: entry for entry in entries if entry}.items()):
        blocks.append(EvidenceBlock(f"#{seq}", f"{seat_of(entry) or ' '} {describe(entry).text}", False))
    blocks += [Prose(), Rule("Team"), _Team(side)]
    facts = [
        f"Rules: {squeeze(side.history.verdict.rules)}",
        protocols_of(state.terms) and f"Protocols: {protocols_of(state.terms)}",
        state.interventions and count(state.interventions, "intervention"),
        state.forked and f"A {lineage(state.forked)}",
    ]
    blocks += [Prose(fact, "muted") for fact in facts if isinstance(fact, str) and fact]
    if diagnosis.findings:
        blocks += [
            Prose(),
            Rule("Findings"),
            *(FindingBlock(one, f"#{one.at}") for one in diagnosis.findings),
        ]
    return blocks


def _entry_of(side: Side, seq: int) -> Entry | None:
    """A result or a snapshot belongs to its action's entry."""
    state = side.state
    if seq in state.positions:
        return state.story[state.positions[seq]]
    event = next((event for event in side.history.events if event.seq == seq), None)
    return state.activity(getattr(event, "action", None) or 0)


class _Outcome(Panel):
    FOCUS_ON_CLICK = True


class _Chat(ChatPane):
    """Opens at its start, or just before the sessions part."""

    def __init__(self, last_shared: int | None) -> None:
        super().__init__()
        self._last_shared = last_shared
        self._parts_at: int | None = None

    def show(self, frame: Frame) -> None:
        super().show(frame)
        state, self.viewport.home = frame.state, 0
        if self._last_shared is not None:
            self._parts_at = bisect.bisect(
                state.chat, self._last_shared, key=lambda at: state.story[at].event.seq
            )
            self.viewport.home = max(0, self._parts_at - 1)
            if self._parts_at == len(state.chat):
                self.viewport.blocks = joined(self.viewport.blocks, [_Stacked((Prose(), _PARTING))])

    def block(self, index: int) -> Block:
        block = super().block(index)
        return _Stacked((Prose(), _PARTING, block)) if index == self._parts_at else block

    def follow(self) -> None:
        """Moving on from the last message must not go back to where it opened."""

    def footnote(self) -> Text:
        return self.more_below()


class _Diff(DiffPane):
    """Nothing here is live, so there is nothing to follow."""

    def footnote(self) -> Text:
        return self.more_below()


class Column(Vertical):
    def __init__(self, comparison: Comparison, position: int, connection: Connection) -> None:
        super().__init__()
        self.side = side = comparison.sides[position]
        self.files = FileCache(connection)
        self.frame = Frame(side.state, side.state.time, link="ended", imported=side.history.imported)
        self.brief, self.outcome = Panel(), _Outcome()
        self.brief.can_focus = False
        self.chat = _Chat(comparison.last_shared.seq if comparison.last_shared else None)
        self.chat.tabs = [Tab("Chat")]
        self.panes: list[Pane] = [self.outcome, self.chat]
        for share in comparison.shares:
            self.panes.append(diff := _Diff(self.files, share.seats[position]))
            diff.tabs = [Tab(share.title)]

    def compose(self) -> ComposeResult:
        yield from (self.brief, *self.panes)

    def on_mount(self) -> None:
        self.outcome.fill(self.side.name, _outcome_blocks(self.side))
        for pane in self.panes:
            pane.show(self.frame)

    def reason_rows(self, width: int) -> int:
        return len(_Reason(self.side).draw(width))

    def turn_to(self, view: int, reason_rows: int) -> None:
        """The reason stays above the chat and the diffs, in this many rows."""
        self.brief.display = view > 0
        self.brief.styles.height = reason_rows + 2
        self.brief.fill(self.side.name, [_Reason(self.side, reason_rows)])
        for position, pane in enumerate(self.panes):
            pane.display = position == view

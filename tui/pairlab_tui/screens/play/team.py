"""The Team pane: each protocol's board, the answers that its rows offer, and its tools."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rich.text import Text
from textual import events
from textual.binding import Binding

from pairlab.record.boards import Board, Row
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import Block, Prose, Rule, clickable, cut, first_rows, flow, key_notes
from pairlab_tui.drawing.boards import RowBlock, lock_words
from pairlab_tui.screens.play.fields import TeamTool
from pairlab_tui.screens.play.panes import PlayPane, hint
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.screens.play.tool_calls import MOST_OFFERS, ToolCalls
from pairlab_tui.textual_internals import run_own_binding
from pairlab_tui.widgets.editor import caught_up
from pairlab_tui.widgets.pane import EDGE_MARGIN

MOST_ROWS = 12


@dataclass(frozen=True)
class _RowItem:
    protocol: str
    row: Row
    index: int = 0
    has_keys: bool = False

    @property
    def identity(self) -> str:
        """What its answers are about, so that a key never answers a row that has taken its place."""
        offers = [(offer.tool, offer.args) for offer in self.row.offers]
        return json.dumps([self.protocol, offers or self.row.text])

    def draw(self, width: int) -> list[Text]:
        chips = []
        for number, offer in enumerate(self.row.offers[:MOST_OFFERS], 1):
            label = squeeze(offer.label, 30)
            chip = (
                Text(f" {number} {label} ", "warn.chip") if self.has_keys else Text(f" {label} ", "team.chip")
            )
            chips.append(clickable(chip, f"answer_at({self.index}, {number})"))
        offers = [Text.assemble("  ", row) for row in flow(chips, width - 2, 1)]
        return [*first_rows(RowBlock(self.row).draw(width), MOST_ROWS, width), *offers]


@dataclass(frozen=True)
class _ToolItem:
    tool: TeamTool

    @property
    def identity(self) -> str:
        return self.tool.name

    def draw(self, width: int) -> list[Text]:
        return [cut(Text.assemble(("+ ", "muted"), (f"{self.tool.title}…", "code.name")), width)]


class TeamPane(PlayPane):
    # These may open a form, which has to happen before the next key is routed.
    BINDINGS = [
        Binding("enter", "enter", priority=True),
        *(Binding(str(number), f"answer({number})", priority=True) for number in range(1, MOST_OFFERS + 1)),
    ]

    def __init__(self, client: SeatClient, calls: ToolCalls) -> None:
        super().__init__(client, "Team")
        self._calls = calls
        self._blocks: list[Block] = []
        self._cursor = 0
        self._picked = ""
        """The identity of the item under the cursor. If that goes, nothing is picked until a key moves it."""
        self._suggested = ""
        self._made_from: object = None

    def update(self) -> None:
        status = self.client.status
        sources = (status.boards, status.offers("tools"), self._is_current)
        if sources == self._made_from:
            return
        self._made_from, self._blocks = sources, list(self._lay_out(status.boards))
        stops = self._stops()
        self._cursor = next((at for at in stops if stops[at].identity == self._picked), self._cursor)
        open_rows = self._open_rows()
        suggested = stops[open_rows[-1]].identity if open_rows else ""
        if stops and not self._is_current and (suggested != self._suggested or self._item() is None):
            self._pick(open_rows[-1] if open_rows else min(stops))
        if not self._is_current:
            self._suggested = suggested
        self._draw()

    def is_selected(self, index: int) -> bool:
        return self.has_focus and index == self._cursor and self._item() is not None

    def note(self, room: int) -> Text:
        waiting = len(self._open_rows())
        return Text(f"{waiting} open" if waiting else "", "warn")

    def footnote(self) -> Text:
        more = super().footnote()
        if not self.has_focus:
            return Text("  ").join(filter(None, [more, hint("team", "to use", self)]))
        keys = Text("  ").join(filter(None, [more, key_notes(("↑ ↓", "pick"), ("enter", "open"))]))
        with_tools = Text.assemble(keys, "  ", hint("tools", "all tools", self))
        fits = with_tools.cell_len <= self.size.width - EDGE_MARGIN
        return with_tools if fits and self.client.status.offers("tools") else keys

    def on_resize(self) -> None:
        self._reveal()

    async def on_key(self, event: events.Key) -> None:
        await run_own_binding(self, event)

    def on_click(self, event: events.Click) -> None:
        index = self.block_under(event)
        if index in self._stops() and "@click" not in event.style.meta:
            assert index is not None
            self._pick(index)
            if event.chain > 1 or isinstance(self._item(), _ToolItem):
                self.app.call_later(self.action_enter)

    def action_move(self, rows: int) -> None:
        beyond = [at for at in self._stops() if (at - self._cursor) * rows > 0]
        if beyond:
            self._pick(beyond[0] if rows > 0 else beyond[-1])
        elif self._item() is None and self._stops():
            self._pick(min(self._stops(), key=lambda at: abs(at - self._cursor)))
        else:
            self.scroll_rows(rows)

    async def action_enter(self) -> None:
        await caught_up(self)
        match self._item():
            case _RowItem(protocol=protocol, row=row):
                await self._calls.open(protocol, row)
            case _ToolItem(tool=tool):
                await self._calls.ask(tool)

    async def action_answer(self, number: int) -> None:
        await caught_up(self)
        if isinstance(item := self._item(), _RowItem) and number <= len(item.row.offers):
            await self._calls.take_up(item.row.offers[number - 1], item.row)

    def action_answer_at(self, index: int, number: int) -> None:
        if index in self._stops():
            self._pick(index)
            self.app.call_later(self.action_answer, number)

    @property
    def _is_current(self) -> bool:
        return self.screen.focused is self

    def _lay_out(self, boards: dict[str, Board]) -> Iterator[Block]:
        status = self.client.status
        can_act = status.offers("tools")
        for name, board in boards.items():
            yield Rule(squeeze(name, 40))
            if board.lock:
                yield Prose(lock_words(board.lock), "warn", "! ")
            for row in board.rows:
                yield _RowItem(name, row if can_act else row.model_copy(update={"offers": ()}))
            offered = {offer.tool for row in board.rows for offer in row.offers}
            tools = [tool for tool in status.tools if tool.protocol == name and can_act]
            yield from (_ToolItem(tool) for tool in tools if not (tool.is_an_answer or tool.name in offered))
            if not (board.rows or tools):
                yield Prose("Nothing to show", "muted")

    def _stops(self) -> dict[int, _RowItem | _ToolItem]:
        return {at: block for at, block in enumerate(self._blocks) if isinstance(block, _RowItem | _ToolItem)}

    def _open_rows(self) -> list[int]:
        """The most pressing is last. A row with one offer is most likely waiting for someone else."""
        rows = {at: item.row for at, item in self._stops().items() if isinstance(item, _RowItem)}
        open_rows = (at for at, row in rows.items() if row.tone == "open" and row.offers)
        return sorted(open_rows, key=lambda at: len(rows[at].offers) > 1)

    def _item(self) -> _RowItem | _ToolItem | None:
        item = self._stops().get(self._cursor)
        return item if item and item.identity == self._picked else None

    def _pick(self, index: int) -> None:
        self._cursor, self._picked = index, self._stops()[index].identity
        self._draw()
        self._reveal()

    def _reveal(self) -> None:
        self.redraw()
        if self.viewport.height and self._item():
            self.viewport.held = None
            self.viewport.reveal(self._cursor)
            self.redraw()

    def _draw(self) -> None:
        keyed = self._cursor if self._is_current and self._item() else None
        self.viewport.blocks = [
            replace(block, index=at, has_keys=at == keyed) if isinstance(block, _RowItem) else block
            for at, block in enumerate(self._blocks)
        ]
        self.redraw()

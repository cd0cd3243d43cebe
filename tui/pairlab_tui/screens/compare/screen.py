"""Sets two sessions side by side, and turns both to the same view."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from pairlab.diagnosis.comparison import Comparison
from pairlab.session.connection import Connection
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import keep_end, spread
from pairlab_tui.keys import PANE_KEYS, bindings, keymap_of
from pairlab_tui.screens.compare.column import Column
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.themes import stylesheet
from pairlab_tui.widgets.bars import Hint, KeyBar, TabBar, beside_the_name
from pairlab_tui.widgets.canvas import DrawnRow
from pairlab_tui.widgets.help_sheet import HelpRow, HelpSheet, KeyTable
from pairlab_tui.widgets.pane import MARGIN
from pairlab_tui.widgets.sheets import DetailSheet
from pairlab_tui.widgets.story import EntryPane

TALL = 32
"""From this height there is room for a whole reason above the chat."""
_KEYS = ("view", "next_pane", "previous_pane", "zoom", "back", "home_bottom", "theme", "help", "leave")
_HELP: Sequence[HelpRow] = (
    ("view", "next view, on both sides"),
    ("pane_1 pane_2 pane_3", "go to a view"),
    ("next_pane", "the other session"),
    ("zoom", "this session alone, or both"),
    ("up down", "move"),
    ("page_up page_down", "by pages"),
    ("top home_bottom", "the start or the end"),
    ("details", "open a message in full"),
    "theme",
    ("leave", "quit"),
)


def _heading(compared: Comparison, width: int) -> Text:
    parting = Text.assemble((f" {compared.parting} ", "warn"))
    work = f"{squeeze(compared.task)} {'+'.join(map(str, compared.features))}"
    return spread(beside_the_name(keep_end(work, width - parting.cell_len - 10)), parting, width)


class CompareScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    BINDINGS = bindings(*_KEYS, *(f"pane_{digit}" for digit in PANE_KEYS))

    def __init__(self, comparison: Comparison, connections: Sequence[Connection]) -> None:
        super().__init__()
        self.columns = [Column(comparison, *numbered) for numbered in enumerate(connections)]
        self.titles = ["Outcome", "Chat", *(share.title for share in comparison.shares)]
        self.view = self.side = 0
        self.is_zoomed = False
        self._heading = DrawnRow(partial(_heading, comparison), "raised")
        self._tab_bar, self._key_bar = TabBar(), KeyBar()

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._tab_bar, Horizontal(*self.columns), self._key_bar)

    def on_mount(self) -> None:
        self.view = 1 if self.app.size.height >= TALL else 0
        self._sync_view()

    def on_resize(self) -> None:
        self._sync_view()

    def on_descendant_focus(self, _event: events.DescendantFocus) -> None:
        self.side = int(self.focused in self.columns[1].panes)

    def on_entry_pane_opened(self, message: EntryPane.Opened) -> None:
        column = self.columns[self.side]
        sheet = DetailSheet(column.files, column.frame.state, message.position)
        self.app.push_screen(Overlay(sheet, column.frame))

    def action_pane(self, number: int) -> None:
        if number <= len(self.titles):
            self.view = number - 1
            self._sync_view()

    def action_next_view(self) -> None:
        self.action_pane((self.view + 1) % len(self.titles) + 1)

    def action_next_pane(self, _step: int) -> None:
        self.side = 1 - self.side
        self._sync_view()

    def action_zoom(self) -> None:
        self.is_zoomed = not self.is_zoomed
        self._sync_view()

    def action_back(self) -> None:
        if self.is_zoomed:
            self.action_zoom()

    def action_bottom(self) -> None:
        self.columns[self.side].panes[self.view].action_bottom()

    def action_help(self) -> None:
        self.app.push_screen(Overlay(HelpSheet({"": [KeyTable.of(_HELP, keymap_of(self))]})))

    def action_leave(self) -> None:
        self.dismiss()

    def _sync_view(self) -> None:
        width, height = self.app.size
        room = max(1, width // (1 if self.is_zoomed else 2) - MARGIN)
        wanted = max(column.reason_rows(room) for column in self.columns)
        for position, column in enumerate(self.columns):
            column.display = position == self.side or not self.is_zoomed
            column.turn_to(self.view, min(wanted, height // 4 if height >= TALL else 2))
        self.set_focus(self.columns[self.side].panes[self.view])
        self._tab_bar.show([(None, title, title == self.titles[self.view]) for title in self.titles])
        hints = [Hint("view", "view"), Hint("next_pane", "other side")]
        hints += [Hint("zoom", "zoom out" if self.is_zoomed else "zoom")]
        hints += [Hint("details", "details", "focused.details")] * (self.view == 1)
        hints += [Hint("theme", "theme")]
        self._key_bar.show(hints)

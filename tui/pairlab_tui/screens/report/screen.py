"""Shows any report sections as a screen that scrolls, and builds them again while a run goes on."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rich.text import Span, Text
from textual.app import ComposeResult
from textual.screen import Screen

from pairlab.errors import PairlabError
from pairlab.reports.document import Document, Section
from pairlab.text.clean import clean_line, squeeze
from pairlab.threads import in_thread
from pairlab_tui.drawing.blocks import Prose, cut
from pairlab_tui.keys import bindings, keymap_of
from pairlab_tui.reports.charts import COLOURS
from pairlab_tui.reports.printing import lines_of
from pairlab_tui.screens.overlay import Overlay, QuestionOverlay
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.widgets.bars import Hint, KeyBar, beside_the_name
from pairlab_tui.widgets.canvas import DrawnRow
from pairlab_tui.widgets.dialog import Choice
from pairlab_tui.widgets.help_sheet import HelpSheet, KeyTable
from pairlab_tui.widgets.menu import Menu

WIDEST = 130
NARROWEST = 40
REFRESH_SECONDS = 1.0
_KEYS = (
    *("up", "down", "page_up", "page_down", "top", "home_bottom"),
    *("next_part", "previous_part", "theme", "help", "leave"),
)
_HELP = {
    "up down": "scroll",
    "page_up page_down": "by pages",
    "top home_bottom": "the start or the end",
    "previous_part next_part": "previous or next section",
    "theme": "light or dark",
    "leave": "quit; asks if running",
}
# A report is drawn in the terminal's own colours, which need not show on this theme's background.
_THEMED = dict(zip(COLOURS, ("seat0", "seat2", "good", "bad", "seat3", "warn"), strict=True))
_THEMED |= {f"bold {colour}": f"{name}.bold" for colour, name in _THEMED.items()}
_THEMED |= {"dim": "muted", "bold": "strong"}


@dataclass(frozen=True)
class Page:
    sections: Sequence[Section]
    status: str = ""
    """One line for the top of the screen."""
    is_live: bool = False
    """The page is asked for again, until one is not live."""


@dataclass(frozen=True)
class _Drawn:
    section: Section

    def draw(self, width: int) -> list[Text]:
        _, _, *rows = lines_of(Document("", [self.section]), max(NARROWEST, min(WIDEST, width)))
        return [*map(_themed, rows), Text()]


def _themed(row: Text) -> Text:
    spans = [Span(0, len(row), row.style), *row.spans]
    named = [span._replace(style=_THEMED.get(str(span.style), span.style)) for span in spans if span.style]
    return Text(row.plain, spans=named)


class SectionScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = "SectionScreen #page { height: 1fr; }"
    BINDINGS = bindings(*_KEYS, priority=True)

    def __init__(self, title: str, build: Callable[[], Page], *, stops_a_run: bool = False) -> None:
        """`build` runs in a thread. With `stops_a_run`, leaving a live page asks first."""
        super().__init__()
        self._name_shown, self._build, self._stops_a_run = clean_line(title), build, stops_a_run
        self._page = Page((), is_live=True)
        self._heading = DrawnRow(self._draw_heading, "raised")
        self._pane, self._key_bar = Menu(id="page"), KeyBar()

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._pane, self._key_bar)

    def on_mount(self) -> None:
        self._pane.offer(self._name_shown, [Prose("Reading…", "muted")], (), 0)
        hints = [
            Hint("up down", "scroll"),
            Hint("page_up page_down", "page"),
            Hint("previous_part next_part", "section"),
            Hint("theme", "theme"),
        ]
        self._key_bar.show(hints)
        self.run_worker(self._follow())

    def action_move(self, rows: int) -> None:
        self._pane.action_move(rows)

    def action_page(self, pages: int) -> None:
        self._pane.action_page(pages)

    def action_top(self) -> None:
        self._pane.action_top()

    def action_bottom(self) -> None:
        self._pane.action_bottom()

    def action_part(self, step: int) -> None:
        index, row = self._pane.viewport.top
        self._pane.viewport.held = (max(0, index + step + (step < 0 < row)), 0)
        self._pane.redraw()

    def action_help(self) -> None:
        self.app.push_screen(Overlay(HelpSheet({"": [KeyTable.of(_HELP.items(), keymap_of(self))]})))

    async def action_leave(self) -> None:
        def on_answer(result: OverlayResult) -> None:
            if result == "abandon":
                self.dismiss()

        if not (self._stops_a_run and self._page.is_live):
            self.dismiss()
            return
        consequence = "Running sessions are interrupted. Run the same command to carry on."
        choices = [
            Choice("n", "Stop now, and quit", consequence, result="abandon"),
            Choice("c", "Cancel", "Keep watching."),
        ]
        await self.app.push_screen(QuestionOverlay("It is still running", choices), on_answer)

    def _draw_heading(self, width: int) -> Text:
        return cut(beside_the_name(squeeze(self._page.status)), width - 1)

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()
        while self._page.is_live:
            began = loop.time()
            try:
                self._page = await in_thread(self._build)
            except (PairlabError, OSError) as error:
                self._page = replace(self._page, status=f"✗ {error}")
            self._heading.redraw()
            drawn = [_Drawn(section) for section in self._page.sections if section.blocks]
            self._pane.offer(self._name_shown, drawn, (), 0)
            # A page that is slow to build must not take the run's share of the processor.
            await asyncio.sleep(max(REFRESH_SECONDS, 4 * (loop.time() - began)))

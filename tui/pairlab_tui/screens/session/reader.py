"""The reading mode: one seat's whole transcript, or every seat's side by side in time."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Sequence

from rich.text import Text
from textual import events
from textual.strip import Strip

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.playback import Landmark, neighbour
from pairlab_tui.drawing.blocks import Lazy
from pairlab_tui.drawing.code import DiffBlocks
from pairlab_tui.drawing.transcripts import (
    DIVIDER,
    GUTTER,
    Band,
    Card,
    Fold,
    Item,
    banded,
    is_in_transcript,
    items_in,
)
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.results import Jump
from pairlab_tui.screens.session.long_sheets import LongOverlay, LongSheet
from pairlab_tui.screens.session.search import Finder
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.pane import MARGIN, WHEEL_ROWS
from pairlab_tui.widgets.sheets import ROWS_ABOVE_A_MATCH
from pairlab_tui.widgets.work import LoadingPane

NARROWEST_COLUMN = 56
"""With less room than this for each, the seats take turns in one column."""

_NEXT_FOLD = {
    Fold.BRIEF: (Fold.FULL, "unfold all"),
    Fold.FULL: (Fold.LINE, "outline"),
    Fold.LINE: (Fold.BRIEF, "unfold"),
}

Trees = tuple[str, str]


class Reader(LongSheet, LoadingPane[tuple[Trees, ...]]):
    """It holds the `log` as it was on opening. Only what is in view is drawn, and only its diffs are read."""

    help_rows = (
        *(("up down", "pick an entry"), ("page_up page_down", "by pages")),
        *(("details", "take the playhead there"), "fold", ("fold_all", "all in full, or a line each")),
        ("next_tab", "each seat alone, or all"),
        ("previous_evidence next_evidence", "the evidence, marked !"),
        ("previous_message next_message", "previous or next message"),
        ("previous_edit next_edit", "previous or next edit"),
    )

    def __init__(
        self,
        files: FileCache,
        finder: Finder,
        log: Sequence[ev.Event],
        frame: Frame,
        evidence: Callable[[], Sequence[int]],
    ) -> None:
        super().__init__(files)
        self.frame, self.placeholder = frame, "Nothing has happened yet"
        self._finder, self._log, self._evidence = finder, log, evidence
        self._seats = [name for name, seat in frame.state.seats.items() if frame.sees(seat)]
        seen = [name for name, seat in frame.state.all_seats.items() if frame.sees(seat)]
        self._owners = [None, *seen] if len(seen) > 1 else [None]
        team = "Both" if len(seen) == 2 else "All"
        self.name_tabs([owner or team for owner in self._owners] if len(seen) > 1 else ["Transcript"])
        self._all = self._items = items_in(log, frame)
        if frame.perspective:
            self._all = self._items = [
                item for item in self._all if item.is_reading or is_in_transcript(item, frame.perspective)
            ]
        self._fold = Fold.BRIEF
        self._folds: dict[Item, Fold] = {}
        self._diffs: dict[Trees, DiffBlocks | None] = {}
        self._columns: Sequence[str] = ()
        self._bands: list[range] = []
        self._laid_for = 0

    @property
    def picked(self) -> Item | None:
        return self._items[self.cursor] if self._items else None

    def start_at(self, seq: int) -> None:
        """Pick the item that holds this event, or else the one before it."""
        self.cursor = max(0, bisect.bisect_right(self._items, seq, key=lambda item: item.event.seq) - 1)
        earlier = range(self.cursor, -1, -1) if self._items else ()
        self.cursor = next((index for index in earlier if seq in self._items[index].seqs), self.cursor)

    def show(self, frame: Frame) -> None:
        owner = self._owners[(self.view + 1) % len(self._owners)]
        following = f"{owner} alone" if owner else self.titles[0].lower()
        self.hints = [
            Hint("details", "go there"),
            Hint("fold", "fold"),
            Hint("search", "search"),
            Hint("fold_all", _NEXT_FOLD[self._fold][1]),
            *[Hint("next_tab", following, "focused.turn(1)")] * (len(self.titles) > 1),
            *[Hint("previous_evidence next_evidence", "evidence")] * bool(self._evidence()),
            Hint("previous_message next_message", "message"),
            Hint("previous_edit next_edit", "edit"),
        ]
        self.redraw()

    def note(self, room: int) -> Text:
        whose = f"only what {self.frame.perspective} knew · " if self.frame.perspective else ""
        place = f" · event {self.picked.event.seq}/{self.frame.state.seq}" if self.picked else ""
        return Text.assemble((whose, "warn"), (f"{self._fold.value}{place}", "muted"))

    def paint(self, width: int, height: int) -> list[Strip]:
        if self._laid_for != width:
            self._laid_for, self.viewport.height = width, max(0, height - 2)
            self._lay_out(width - MARGIN)
        strips = super().paint(width, height)
        visible = self.viewport.visible()
        if self.picked and visible:
            band, (left, _), rows = self._band_of(self.cursor), self._span(self.cursor), len(self._rows())
            mark = self.strip(Text("▌", seat_style(self.picked.seat, "bold")), 1)
            for y, ((index, row), _) in enumerate(visible, start=1):
                if index == band and row < rows:
                    strips[y] = Strip.join([strips[y].crop(0, left), mark, strips[y].crop(left + 1)])
            shown = range(self._bands[visible[0][0][0]].start, self._bands[visible[-1][0][0]].stop)
            edits = filter(None, (self._items[index].trees for index in shown))
            if unread := tuple(trees for trees in edits if trees not in self._diffs):
                self.want(unread)
        return strips

    async def load(self, subject: tuple[Trees, ...]) -> None:
        diffs: dict[Trees, DiffBlocks | None] = dict.fromkeys(subject)
        for trees in subject:
            # Without its diff, an edit shows its arguments.
            with contextlib.suppress(PairlabError, OSError):
                diffs[trees] = await DiffBlocks.load(self.files, *trees, await self.files.diff(*trees), {})
        starts_in_view = (self._band_of(self.cursor), 0) in dict(self.viewport.visible())
        self._diffs |= diffs
        if starts_in_view:
            self._bring_into_view()

    def action_turn_to(self, view: int) -> None:
        seq, owner = self.picked.event.seq if self.picked else 0, self._owners[view]
        self._items = [item for item in self._all if owner is None or is_in_transcript(item, owner)]
        self._laid_for, self._bands = 0, []
        self.start_at(seq)
        super().action_turn_to(view)
        self.search(self.highlight, moves=False)

    def action_move(self, rows: int) -> None:
        """An item that runs off the screen is scrolled through before the next is picked."""
        if self._bands:
            visible, band = dict(self.viewport.visible()), self._band_of(self.cursor)
            if (band, len(self._rows()) - 1 if rows > 0 else 0) not in visible and self._is_in_view():
                self.scroll_rows(rows * WHEEL_ROWS)
                return
        self.pick(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        top = self.viewport.top
        super().action_page(pages)
        if self.viewport.top == top:
            self.pick(len(self._items) * pages)

    def action_top(self) -> None:
        self.pick(0)

    def pick_last(self) -> None:
        self.pick(len(self._items))

    def scroll_rows(self, rows: int) -> None:
        self.viewport.scroll(rows)
        if self._bands and not self._is_in_view():
            starts = [index for (index, row), _ in self.viewport.visible() if row == 0]
            band = self._bands[starts[0 if rows > 0 else -1] if starts else self.viewport.top[0]]
            self.cursor = max(band, key=lambda index: 0 if starts else len(self._rows(index)))
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if (band := self.block_under(event)) is not None:
            for index in self._bands[band]:
                left, width = self._span(index)
                if left <= event.x <= left + width:
                    self.cursor = index
                    (self.toggle_fold if event.chain > 1 else self.redraw)()

    def pick(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self._items) - 1))
        self._bring_into_view()

    def step_to(self, direction: int, is_wanted: Callable[[Item], bool], *, wraps: bool = False) -> None:
        stops = [index for index, item in enumerate(self._items) if is_wanted(item)]
        found = neighbour(stops, self.cursor, direction)
        if stops and (wraps or found is not None):
            self.cursor = stops[0 if direction > 0 else -1] if found is None else found
            self._centre()
            self.redraw()

    def is_evidence(self, item: Item) -> bool:
        read = [item.entry.event.seq] if self.view else []
        return not set(self._evidence()).isdisjoint([*item.seqs, *read])

    def toggle_fold(self) -> None:
        if self.picked and self._bands:
            has_more = self._card(self.cursor).hides_rows(self._span(self.cursor)[1])
            self._folds[self.picked] = Fold.FULL if has_more else Fold.LINE
            self._bring_into_view()

    def next_fold(self) -> None:
        self._fold, self._folds = _NEXT_FOLD[self._fold][0], {}
        self._centre()
        self.show(self.frame)

    async def places_holding(self, words: str) -> Sequence[int]:
        found = {
            match.entry for match in await self._finder.find(words, self._log, self.frame, lambda _: None)
        }

        def holds(item: Item) -> bool:
            is_found = item.entry.event.seq in found or words.lower() in item.other_words.lower()
            return is_found and not self.is_repeat(item)

        return [index for index, item in enumerate(self._items) if holds(item)]

    def go_to_match(self, place: int) -> None:
        self.cursor, self._folds[self._items[place]] = place, Fold.FULL
        self._centre()
        self._bring_into_view()

    def _lay_out(self, width: int) -> None:
        is_roomy = not self.view and width >= NARROWEST_COLUMN * len(self._seats)
        self._columns = self._seats if is_roomy and len(self._seats) > 1 else ()
        self._bands = banded(self._items, self._columns)
        self.viewport.blocks = Lazy(len(self._bands), self._band)
        self.viewport.forget()
        self._centre()

    def _band(self, number: int) -> Band:
        cards = {self._items[index].seat: self._card(index) for index in self._bands[number]}
        is_across = not any(seat in self._columns for seat in cards)
        shown = cards.values() if is_across else map(cards.get, self._columns)
        return Band(tuple(shown), is_spaced=self._fold is not Fold.LINE)

    def _card(self, index: int) -> Card:
        item = self._items[index]
        usual = Fold.LINE if self.is_repeat(item) else self._fold
        diff = self._diffs.get(item.trees) if item.trees else None
        return Card(item, self._folds.get(item, usual), diff, self.is_evidence(item))

    def is_repeat(self, item: Item) -> bool:
        """Whether it is the reading of a message that also shows where it was sent."""
        return item.is_reading and not self.view and item.seat != self.frame.perspective

    def _band_of(self, index: int) -> int:
        return bisect.bisect_right(self._bands, index, key=lambda band: band.start) - 1

    def _span(self, index: int) -> tuple[int, int]:
        """The column of an item's cursor, and the item's width."""
        width, seat = (
            self._band(self._band_of(index)).card_width(self._laid_for - MARGIN),
            self._items[index].seat,
        )
        column = self._columns.index(seat) if seat in self._columns else 0
        return MARGIN // 2 + column * (GUTTER + width + len(DIVIDER)), width

    def _rows(self, index: int | None = None) -> list[Text]:
        index = self.cursor if index is None else index
        return self._card(index).draw(self._span(index)[1])

    def _is_in_view(self) -> bool:
        band, rows = self._band_of(self.cursor), len(self._rows())
        return any(index == band and row < rows for (index, row), _ in self.viewport.visible())

    def _centre(self) -> None:
        if self._bands:
            self.viewport.held = self.viewport.moved(
                (self._band_of(self.cursor), 0), -self.viewport.height // 4
            )

    def _bring_into_view(self) -> None:
        """With as little scrolling as shows the item, and any words that were searched for in it."""
        if self._bands:
            viewport, band, words = self.viewport, self._band_of(self.cursor), self.highlight.lower()
            rows = self._rows()
            lowest = viewport.moved((band, len(rows)), -viewport.height)
            viewport.held = min(max(viewport.top, lowest), (band, 0))
            match = next((y for y, row in enumerate(rows) if words and words in row.plain.lower()), 0)
            if match >= viewport.height:
                viewport.held = viewport.moved((band, match), -ROWS_ABOVE_A_MATCH)
        self.redraw()


class ReaderOverlay(LongOverlay):
    BINDINGS = bindings(
        *("read", "details", "fold", "fold_all", "next_evidence", "previous_evidence"),
        *("next_message", "previous_message", "next_edit", "previous_edit"),
        priority=True,
    )

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader, reader.frame)
        self._reader = reader

    def action_details(self) -> None:
        picked = self._reader.picked
        self.close(Jump(picked.seqs[-1]) if picked else None)

    def action_read(self) -> None:
        self.close()

    def action_fold(self) -> None:
        self._reader.toggle_fold()

    def action_fold_all(self) -> None:
        self._reader.next_fold()

    def action_evidence(self, direction: int) -> None:
        self._reader.step_to(direction, self._reader.is_evidence, wraps=True)

    def action_landmark(self, direction: int, kind: Landmark) -> None:
        def is_wanted(item: Item) -> bool:
            if kind == "edit":
                return item.trees is not None or isinstance(item.event, ev.Snapshot | ev.Patched)
            return isinstance(item.entry.event, ev.Sent | ev.Advised) and not self._reader.is_repeat(item)

        self._reader.step_to(direction, is_wanted)

    def action_live(self) -> None:
        self._reader.pick_last()

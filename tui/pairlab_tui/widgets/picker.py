"""A dialog that narrows a list as a query is typed, and the ranking that it narrows by."""

from __future__ import annotations

import asyncio
import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq
from rich.text import Text
from textual import events
from textual.strip import Strip

from pairlab.text.clean import clean_line
from pairlab_tui.drawing.blocks import cut, keep_end, spread
from pairlab_tui.widgets.dialog import Callback, Dialog
from pairlab_tui.widgets.pane import MARGIN, edge_row
from pairlab_tui.widgets.text_draft import TextDraft

MOST_SHOWN = 200
CLOSE_ENOUGH = 78
_FIELD_ROWS = 2


@dataclass(frozen=True)
class PickerItem:
    label: Text
    run: Callback | None
    note: str = ""
    place: tuple[str, int] | None = None
    """The path and the line that it leads to."""

    def draw(self, width: int) -> list[Text]:
        return [spread(self.label, cut(Text(f"  {self.note}", "muted"), width // 2), width)]


def ranked(query: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that fit, best first: as typed, then as initials, then with a typo."""
    words = query.lower().split()
    letters = "".join(words)
    if not letters:
        return list(range(len(names)))[:MOST_SHOWN]
    scored = []
    for index, name in enumerate(name.lower() for name in names):
        last = name.rpartition("/")[2]
        if all(word in name for word in words):
            tier = 0 if last.startswith(words[-1]) else 1 if words[-1] in last else 2
        elif LCSseq.similarity(letters, name) == len(letters):
            tier = 3 if LCSseq.similarity(letters, last) == len(letters) else 4
        elif len(letters) > 3 and fuzz.partial_ratio(letters, last, score_cutoff=CLOSE_ENOUGH):
            tier = 5
        else:
            continue
        scored.append((tier, -fuzz.ratio(letters, last), len(name), index))
    return [index for *_, index in sorted(scored)[:MOST_SHOWN]]


def name_and_line(query: str) -> tuple[str, int | None]:
    """The two parts of `store.py:27`."""
    parts = re.fullmatch(r"(.*?)(?::(\d{0,9}))?", query.strip(), re.DOTALL)
    assert parts
    return parts[1], int(parts[2] or 0) or None


def path_label(path: str) -> Text:
    folder, slash, name = keep_end(clean_line(path), 200).rpartition("/")
    return Text.assemble((folder + slash, "muted"), name)


def among(items: Sequence[PickerItem]) -> Callable[[str], Awaitable[Sequence[PickerItem]]]:
    """A source that ranks these items by their labels."""

    async def source(query: str) -> list[PickerItem]:
        return [items[index] for index in ranked(query, [item.label.plain for item in items])]

    return source


class Picker(Dialog):
    DEFAULT_CSS = "Picker { height: 24; max-height: 90%; }"

    HEAD_ROWS = 1 + _FIELD_ROWS
    closing = "cancel"
    takes_text = True
    start = 0
    """The item that is picked while nothing is typed."""

    def __init__(
        self,
        title: str,
        source: Callable[[str], Awaitable[Sequence[PickerItem]]],
        query: str = "",
        empty: str = "",
    ) -> None:
        super().__init__(title)
        self.draft = TextDraft(query)
        self.viewport.blocks = self.items = list[PickerItem]()
        self._source = source
        self._invitation = empty
        self._listed_for: str | None = None
        self._source_version = 0
        self._listing = asyncio.Lock()
        self._cursor = 0
        self._is_offered = False

    @property
    def picked(self) -> PickerItem | None:
        return self.items[self._cursor] if self.items else None

    def list_again(self) -> None:
        """For when the same query has come to mean something else."""
        self._listed_for, self._source_version = None, self._source_version + 1
        self._query_changed()

    def offer(self, query: str) -> None:
        """Start from an earlier query, which typing replaces."""
        if query and not self.draft.text:
            self.draft.replace(query)
            self._is_offered = True

    def on_mount(self) -> None:
        self._query_changed()

    def on_resize(self) -> None:
        self.redraw()
        self.action_move(0)

    async def press(self, key: str, character: str | None) -> None:
        if self._is_offered and character and character.isprintable():
            self.draft.replace("")
        self._is_offered = False
        if key == "enter":
            await self._list()
            if self.items and self.items[self._cursor].run:
                await self.finish(self.items[self._cursor].run)
        elif key in ("up", "down", "pageup", "pagedown"):
            await self._list()
            await super().press(key, None)
        elif key == "ctrl+v":
            self._paste(self.app.clipboard)
        elif self.draft.press(key, character):
            self._query_changed()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._paste(event.text)

    def on_click(self, event: events.Click) -> None:
        if (index := self.block_under(event)) is not None:
            self._cursor = index
            self.app.call_later(functools.partial(self.press, "enter", None))

    def action_move(self, rows: int) -> None:
        if self.items:
            self._cursor = max(0, min(len(self.items) - 1, self._cursor + rows))
            if self.viewport.height:
                self.viewport.reveal(self._cursor)
            self.redraw()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.viewport.height)

    def is_selected(self, index: int) -> bool:
        return index == self._cursor

    def note(self, room: int) -> Text:
        return Text(f"{self._cursor + 1} of {len(self.items)}" if len(self.items) > 1 else "", "muted")

    def buttons(self) -> list[Text]:
        return [self.hint("details", "choose")]

    def paint(self, width: int, height: int) -> list[Strip]:
        top, *rest = super().paint(width, height - _FIELD_ROWS)
        [typed] = self.draft.draw(max(2, width - MARGIN - 2), 1, "team.chip")
        typed.stylize("team.chip" if self._is_offered else "")
        field = spread(Text.assemble(("│ ", "team"), ("› ", "strong"), typed), Text(" │", "team"), width)
        divider = edge_row("├┤", Text(), Text(), width, "team")
        return [top, self.strip(field, width), self.strip(divider, width), *rest]

    def _paste(self, text: str) -> None:
        if self._is_offered:
            self.draft, self._is_offered = TextDraft(), False
        self.draft.insert(text.strip().replace("\r", "\n").partition("\n")[0])
        self._query_changed()

    def _query_changed(self) -> None:
        self.redraw()
        self.run_worker(self._list)  # type: ignore[arg-type]

    async def _list(self) -> None:
        """One query at a time, and then the latest, so that quick typing does not pile searches up."""
        async with self._listing:
            query, version = self.draft.text, self._source_version
            if query == self._listed_for:
                return
            items = list(await self._source(query))
            if query == self.draft.text and version == self._source_version:
                self._listed_for, self._cursor, self.viewport.held = query, 0, None
                self.viewport.blocks = self.items = items
                self.placeholder = "Nothing matches" if query.strip() else self._invitation
                self.action_move(0 if query else self.start)
                self.redraw()


class LinePicker(Picker):
    """A picker for a line of free text. Its one item says what Enter would do."""

    DEFAULT_CSS = "LinePicker { height: 5; max-width: 72; }"

    def __init__(
        self, title: str, read: Callable[[str], tuple[str, Callback | None]], text: str = ""
    ) -> None:
        async def source(query: str) -> list[PickerItem]:
            words, run = read(query.strip())
            return [PickerItem(Text(words, "" if run else "muted"), run)]

        super().__init__(title, source, text)

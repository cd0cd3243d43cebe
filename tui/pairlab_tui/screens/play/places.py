"""Places in the code as a picker's items, and a picker that shows the code around the one that is picked."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from rich.text import Text
from textual.strip import Strip

from pairlab.session.connection import Symbol
from pairlab.text.clean import clean_line, squeeze
from pairlab.vcs.search import Hit
from pairlab_tui.drawing.blocks import cut, keep_end
from pairlab_tui.drawing.source import Source
from pairlab_tui.screens.play.documents import Documents
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.pane import MARGIN, edge_row
from pairlab_tui.widgets.picker import Picker, PickerItem

_LEAD_IN = 40
"""The most characters of a line to show before its match."""


def remark(words: str) -> PickerItem:
    return PickerItem(Text(squeeze(words[:1].upper() + words[1:]), "warn"), None)


class Places:
    def __init__(self, client: SeatClient, documents: Documents, file_actions: FileActions) -> None:
        self._client, self._documents, self._open = client, documents, file_actions.open

    async def read(self, path: str) -> Source | None:
        """A file as its editor has it, or else as the latest snapshot does."""
        if document := self._documents.find(path):
            return Source(path, document.editor.text.encode())
        with contextlib.suppress(*FAILURES):
            return await self._client.files.source(self._client.status.me.tree, path)
        return None

    def of_hit(self, hit: Hit, when_chosen: Callable[[], None] = lambda: None) -> PickerItem:
        async def go() -> None:
            when_chosen()
            await self._open(hit.path, hit.line, hit.column)

        end = hit.column + hit.length
        before, match, after = hit.text[: hit.column].lstrip(), hit.text[hit.column : end], hit.text[end:]
        place = f"{keep_end(clean_line(hit.path), 26)}:{hit.line}"
        label = Text.assemble(
            (f"{place:<31}  ", "muted"),
            clean_line(before if len(before) <= _LEAD_IN else f"…{before[-_LEAD_IN:]}"),
            (clean_line(match), "warn.bold"),
            clean_line(after),
        )
        return PickerItem(label, go, place=(hit.path, hit.line))

    def of_symbol(self, symbol: Symbol, *, shows_path: bool = True) -> PickerItem:
        owner, dot, name = clean_line(symbol.name).rpartition(".")
        is_container = symbol.kind in ("class", "type", "module")
        where = f"{keep_end(clean_line(symbol.path), 30)}:" if shows_path else ""
        return PickerItem(
            Text.assemble((owner + dot, "muted"), (name, "code.name" if is_container else "")),
            partial(self._open, symbol.path, symbol.line, symbol.column),
            f"{symbol.kind}  {where}{symbol.line}",
            (symbol.path, symbol.line),
        )


class PlacePicker(Picker):
    DEFAULT_CSS = "PlacePicker { height: 38; max-height: 96%; max-width: 124; }"

    def __init__(
        self,
        title: str,
        source: Callable[[str], Awaitable[Sequence[PickerItem]]],
        read: Callable[[str], Awaitable[Source | None]],
        empty: str = "",
    ) -> None:
        super().__init__(title, source, empty=empty)
        self._read = read
        self._files: dict[str, Source | None] = {}

    def action_move(self, rows: int) -> None:
        super().action_move(rows)
        if self.picked and self.picked.place and self.picked.place[0] not in self._files:
            fetch = partial(self._fetch, self.picked.place[0])
            self.run_worker(fetch, group="preview", exclusive=True)  # type: ignore[arg-type]

    def paint(self, width: int, height: int) -> list[Strip]:
        room = height * 2 // 5
        *listing, bottom = super().paint(width, height - room - 1)
        path, line = (self.picked and self.picked.place) or ("", 0)
        title = Text(keep_end(clean_line(path), width - 10), "muted")
        left, right = (
            self.strip(Text.assemble(("│ ", "team")), 2),
            self.strip(Text.assemble((" │", "team")), 2),
        )
        rows = self._preview(self._files.get(path), line, room)
        return [
            *listing,
            self.strip(edge_row("├┤", title, Text(), width, "team"), width),
            *(
                Strip.join([left, self.strip(cut(row, width - MARGIN), width - MARGIN), right])
                for row in rows
            ),
            bottom,
        ]

    def _preview(self, file: Source | None, line: int, room: int) -> list[Text]:
        first = max(1, line - room // 3)
        return [
            Text.assemble(
                (f"{number:>{file.digits}}  ", "muted"),
                file.line(number),
                style="team.wash" * (number == line),
            )
            if file and number <= len(file.lines)
            else Text()
            for number in range(first, first + room)
        ]

    async def _fetch(self, path: str) -> None:
        self._files[path] = await self._read(path)
        self.redraw()

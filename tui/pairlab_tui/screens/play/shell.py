"""The shell pane: a terminal on the seat's lasting shell in the sandbox."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.strip import Strip

from pairlab.record.state import Activity
from pairlab.text.events import result_of
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import key_notes
from pairlab_tui.keys import PLAY_ACTIONS, keymap_of, keys_of
from pairlab_tui.screens.play.panes import PlayPane, hint
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.pane import MARGIN, edge_row
from pairlab_tui.widgets.terminal import terminal_row

if TYPE_CHECKING:
    from pairlab_tui.screens.play.shell_link import ShellLink

_EDGE_ROWS = 2
_SECONDS_TO_ZOOM = 5
_ALWAYS_THE_SCREENS = ("go", "menu", "hand_back")
_PAGES = {"pageup": -1, "pagedown": 1, "shift+pageup": -1, "shift+pagedown": 1}
_ENTERING = ("enter", "ctrl+j", "ctrl+m")


class ShellPane(PlayPane):
    def __init__(self, client: SeatClient, save: Callable[[], Awaitable[bool]]) -> None:
        super().__init__(client, "Shell")
        self.output = ""
        """That of the latest command, as text."""
        self.latest: Activity | None = None
        self._save = save
        self._scanned = 0
        self._link: ShellLink | None = None
        self._top: int | None = None
        """The number of the first row in view, while the person has scrolled back."""
        self._drawn_with: object = None

    @property
    def is_full_screen(self) -> bool:
        return self._is_live and self._link is not None and self._link.emulator.is_full_screen

    @property
    def _is_live(self) -> bool:
        return self.client.status.mode == "working"

    def update(self) -> None:
        status = self.client.status
        state, entries = status.state, status.me.entries
        for position in range(self._scanned, len(entries)):
            entry = state.story[entries[position]]
            if isinstance(entry, Activity) and entry.event.tool == "bash":
                self.latest = entry
        self._scanned = len(entries)
        if self.latest and (latest := state.activity(self.latest.event.seq)):
            self.latest = latest
            self.output = latest.result.output if latest.result else status.frame.stream(status.seat).output
        if self._link is None and self.size:
            self.on_resize()
        if self._drawn_with != (drawn_with := (self.note(0), status.mode, self.display)):
            self._drawn_with = drawn_with
            self.redraw()

    async def run(self, command: str) -> bool:
        """Type a command at the prompt, to run at the repository's root."""
        if not await self._save():
            return False
        self._opened().type_command(command)
        self.follow()
        return True

    def follow(self) -> None:
        if self._top is not None:
            self._top = None
            self.redraw()

    def scroll_rows(self, rows: int) -> None:
        if self._link is None:
            return
        emulator = self._link.emulator
        if self.is_full_screen:
            for _ in range(abs(rows)):
                emulator.press("up" if rows < 0 else "down")
            self._link.send_input()
            return
        first = max(-len(emulator.history), self._first_row() + rows)
        self._top = emulator.rows_scrolled + first if first < 0 else None
        self.redraw()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Textual leaves such a key to this pane, though the screen binds it."""
        keymap = keymap_of(self)
        if any(key in keys_of(PLAY_ACTIONS[name].id, keymap) for name in _ALWAYS_THE_SCREENS):
            return False
        if self.is_full_screen:
            return key == "escape" or key.startswith(("ctrl+", "alt+"))
        return self._is_live and key == "ctrl+r"

    async def run_at_full_size(self, command: str) -> None:
        """An editor that starts before the pane has its new size draws for the old one."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_ZOOM):
                while self.outer_size.width < self.screen.size.width or not self.size:
                    await asyncio.sleep(0.01)
        self.on_resize()
        await self.run(command)

    def on_resize(self) -> None:
        if self.size and self._link:
            self._link.resize(self._room())
        elif self.size and self._is_live:
            self._opened()

    async def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        if event.key in _PAGES and not self.is_full_screen:
            self.scroll_rows(_PAGES[event.key] * max(1, self._room()[1] - 1))
        elif not self._is_live:
            self.scroll_rows({"up": -1, "down": 1}.get(event.key, 0))
        elif event.key == "ctrl+v" and not self.is_full_screen:
            await self._paste(self.app.clipboard)
        elif event.key not in _ENTERING or await self._save():
            link = self._opened()
            link.emulator.press(event.key, event.character)
            link.send_input()
            self.follow()

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        await self._paste(event.text)

    def paint(self, width: int, height: int) -> list[Strip]:
        self.seat = self.client.seat if self.has_focus else None
        edge, title = seat_style(self.seat, "" if self.has_focus else "edge"), self._title()
        left, right = (self.strip(Text.assemble((side, edge)), 2) for side in ("│ ", " │"))
        rows = self._rows(max(0, width - MARGIN), height - _EDGE_ROWS)
        return [
            self.strip(edge_row("╭╮", title, self.note(width), width, edge), width),
            *(Strip.join([left, row, right]) for row in rows),
            self.strip(edge_row("╰╯", Text(), self.footnote(), width, edge), width),
        ]

    def note(self, room: int) -> Text:
        if self.latest is None:
            return Text()
        if self.latest.result is None:
            seconds = self.client.status.frame.clock - (self.latest.event.time or 0)
            return Text.assemble((f"running {clock(seconds)}", "warn"))
        words, tone = result_of(self.latest)
        return Text.assemble((words, f"{tone}.bold" if tone in ("good", "bad") else tone))

    def footnote(self) -> Text:
        if self._top is not None:
            return key_notes(("pgdn", "↓ more"))
        if not self._is_live:
            return Text()
        if not self.has_focus:
            return Text("  ").join([hint("test", "run tests", self), hint("shell", "to type", self)])
        if self._link and self._link.has_ended:
            return key_notes(("any key", "new shell"), ("esc", "editor"))
        if self.is_full_screen:
            return Text("  ").join(filter(None, [hint("code", "editor", self), self.zoom_hint()]))
        keys = key_notes(("^C", "cancel"), ("pgup", "scroll"), ("esc", "editor"))
        return Text("  ").join(filter(None, [keys, self.zoom_hint()]))

    def _rows(self, width: int, height: int) -> list[Strip]:
        rows = []
        if self._link:
            emulator, first = self._link.emulator, self._first_row()
            cursor = emulator.cursor if self.has_focus and self._is_live else None
            for y in range(first, min(first + height, emulator.size[1])):
                column = cursor[0] if cursor and cursor[1] == y else None
                rows.append(terminal_row(emulator.row(y), width, self.app.theme, column))
        return rows + [self.strip(Text(), width)] * (height - len(rows))

    def _first_row(self) -> int:
        """Below 0 in the history."""
        if self._link is None or self._top is None:
            return 0
        emulator = self._link.emulator
        return min(0, max(-len(emulator.history), self._top - emulator.rows_scrolled))

    def _room(self) -> tuple[int, int]:
        width, height = self.size or self.app.size
        return max(2, width - MARGIN), max(2, height - _EDGE_ROWS)

    def _opened(self) -> ShellLink:
        # The emulator is loaded only once there is a shell to show.
        from pairlab_tui.screens.play.shell_link import ShellLink

        self._link = self._link or ShellLink(self.client, self._room(), self.redraw)
        self._link.open()
        return self._link

    async def _paste(self, text: str) -> None:
        if self._is_live and await self._save():
            link = self._opened()
            link.emulator.paste(text)
            link.send_input()
            self.follow()

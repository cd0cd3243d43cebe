"""Sheets that lie over the play screen. Keys that were typed ahead reach whatever they were meant for."""

from __future__ import annotations

import string
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from pairlab_tui.drawing.blocks import Block, Blocks, Prose, clickable, hang, joined
from pairlab_tui.screens.play.actions import bindings
from pairlab_tui.widgets.editor import caught_up
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.sheets import Sheet

Deed = Callable[[], Awaitable[Any]]

_SIGNS = {
    **{letter: letter for letter in string.ascii_lowercase + string.digits},
    "slash": "/",
    "question_mark": "?",
    "comma": ",",
    "full_stop": ".",
    "colon": ":",
    "semicolon": ";",
    "equals_sign": "=",
    "at": "@",
    "exclamation_mark": "!",
}


@dataclass(frozen=True)
class Choice:
    letter: str
    title: str
    consequence: str = ""
    deed: Deed | None = None

    def draw(self, width: int) -> list[Text]:
        title = Text.assemble((f" {self.letter} ", "team.chip"), " ", (self.title, "strong"))
        rows = [title, *hang(Text("    "), Text.assemble((self.consequence, "muted")), width)]
        return [*(clickable(row, f"screen.choose({self.letter!r})") for row in rows), Text()]


class Dialog(Sheet):
    """Something to read, with choices in its bottom edge. Each is made by its letter, and none by Enter."""

    DEFAULT_CSS = "Dialog { max-width: 100; }"

    closing = "close"

    def __init__(self, title: str, blocks: Blocks = (), choices: Sequence[Choice] = ()) -> None:
        super().__init__()
        self.tabs = [Tab(title)]
        self.choices = choices
        self.viewport.blocks = joined([Prose()], blocks)

    async def press(self, key: str, character: str | None) -> None:
        if key in ("up", "down", "pageup", "pagedown"):
            way = -1 if key.endswith("up") else 1
            (self.action_page if key.startswith("page") else self.action_move)(way)
        elif key in ("home", "end"):
            self.viewport.held = (0, 0) if key == "home" else self.viewport.last_top
            self.redraw()
        elif choice := next((choice for choice in self.choices if choice.letter == character), None):
            await self.finish(choice.deed)

    async def takes(self, action: str) -> bool:
        """Act on one of the screen's actions, or return False to be closed and let it through."""
        return False

    async def finish(self, deed: Deed | None = None) -> None:
        if self.is_attached and self.screen.is_active:
            self.app.pop_screen()
            if deed:
                await deed()

    def buttons(self) -> list[Text]:
        return [
            clickable(
                Text(f" {choice.letter}  {choice.title} ", "team.chip"), f"screen.choose({choice.letter!r})"
            )
            for choice in self.choices
        ]

    def footnote(self) -> Text:
        visible = self.viewport.visible()
        more = [Text("↓ more", "warn")] if visible and not self.viewport.is_end(visible[-1][0]) else []
        close = clickable(Text.assemble(("esc", "strong"), (f" {self.closing}", "muted")), "screen.close")
        return Text("   ").join([*more, *self.buttons(), close])

    async def on_key(self, event: events.Key) -> None:
        event.stop().prevent_default()
        await self.press(event.key, event.character)


class Question(Dialog):
    """Choices, each with its consequence. The cursor starts on the last, which changes nothing."""

    DEFAULT_CSS = "Question { max-width: 72; }"

    closing = "cancel"

    def __init__(self, title: str, choices: Sequence[Choice], preamble: Sequence[Block] = ()) -> None:
        above = [*preamble, Prose()] if preamble else []
        super().__init__(title, [*above, *choices], choices)
        self._first, self._cursor = len(above) + 1, len(choices) - 1

    async def press(self, key: str, character: str | None) -> None:
        if key == "enter":
            await self.finish(self.choices[self._cursor].deed)
        else:
            await super().press(key, character)

    def buttons(self) -> list[Text]:
        return [Text.assemble(("enter", "strong"), (" choose", "muted"))]

    def is_selected(self, index: int) -> bool:
        return index == self._first + self._cursor

    def action_move(self, rows: int) -> None:
        self._cursor = (self._cursor + rows) % len(self.choices)
        self.viewport.reveal(self._first + self._cursor)
        self.redraw()


class Popup(ModalScreen[None], inherit_bindings=False):
    """Whatever may close it is a priority binding, which Textual finishes before it routes the next key."""

    DEFAULT_CSS = "Popup { align: center middle; background: $background 70%; }"
    BINDINGS = [
        *bindings(),
        Binding("escape", "close", priority=True),
        Binding("enter", "press('enter', None)", priority=True),
        *(Binding(key, f"press({key!r}, {sign!r})", priority=True) for key, sign in _SIGNS.items()),
    ]

    def __init__(self, dialog: Dialog, perform: Callable[[str], Awaitable[None]]) -> None:
        super().__init__()
        self.dialog = dialog
        self._perform = perform

    def compose(self) -> ComposeResult:
        yield self.dialog

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.call_later(self.dialog.finish)

    async def action_close(self) -> None:
        await self.dialog.finish()

    async def action_press(self, key: str, character: str | None) -> None:
        await caught_up(self.dialog)
        await self.dialog.press(key, character)

    async def action_key(self, name: str) -> None:
        await caught_up(self.dialog)
        if not await self.dialog.takes(name):
            await self._perform(name)

    async def action_leave(self) -> None:
        await self._perform("menu")

    def action_choose(self, letter: str) -> None:
        self.app.call_later(self.dialog.press, letter, letter)

    def action_click(self, name: str) -> None:
        self.app.call_later(self.action_key, name)

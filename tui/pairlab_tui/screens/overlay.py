"""The modal screens that hold a sheet, a dialog or a question."""

from __future__ import annotations

import string
from collections.abc import Awaitable, Callable, Sequence

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.screen import ModalScreen

from pairlab_tui.follower import Frame
from pairlab_tui.keys import PLAY_ACTIONS, bindings
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.textual_internals import caught_up
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.dialog import Choice, Dialog, Question, Sheet

_CHOICE_KEYS = {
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
    "right_square_bracket": "]",
    "asterisk": "*",
    "vertical_line": "|",
    "minus": "-",
    "plus": "+",
    "number_sign": "#",
    "less_than_sign": "<",
    "greater_than_sign": ">",
}


class _SheetScreen(ModalScreen[OverlayResult], inherit_bindings=False):
    DEFAULT_CSS = "_SheetScreen { align: center middle; background: $background 70%; }"

    def __init__(self, sheet: Sheet) -> None:
        super().__init__()
        self.sheet = sheet

    def compose(self) -> ComposeResult:
        yield self.sheet

    def close(self, result: OverlayResult = None) -> None:
        if self.is_active:
            self.dismiss(result)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.app.call_later(self.close)

    def action_back(self) -> None:
        self.close()


class Overlay(_SheetScreen):
    """Holds a sheet, and keeps it up to date with the session beneath, if there is one."""

    BINDINGS = bindings("back", "leave", "theme", "live", "merge")

    is_live = False
    """Whether it is about the session as it is now, whatever moment the panes show."""

    def __init__(self, sheet: Sheet, frame: Frame | None = None) -> None:
        super().__init__(sheet)
        self._frame = frame or Frame()
        self.when_closed: Callable[[OverlayResult], None] = lambda _: None
        """Textual's own callback would run on whatever pushed the screen, which may be gone by then."""

    def dismiss(self, result: OverlayResult = None) -> AwaitComplete:
        closing = super().dismiss(result)
        self.when_closed(result)
        return closing

    def on_mount(self) -> None:
        self.show(self._frame)

    def show(self, frame: Frame) -> None:
        self._frame = frame
        if self.sheet.is_attached:
            self.sheet.show(frame)

    def action_leave(self) -> None:
        self.close("leave")

    def action_merge(self) -> None:
        self.close(None if self.sheet.is_merge_preview else "merge")

    def action_live(self) -> None:
        self.sheet.action_bottom()


class SteppingOverlay(Overlay):
    """The playhead can move beneath it, from one `stop` to the next."""

    BINDINGS = bindings("next_event", "previous_event")

    def __init__(self, sheet: Sheet, frame: Frame, stop: str, step: Callable[[int], None]) -> None:
        super().__init__(sheet, frame)
        sheet.hints = (Hint("previous_event next_event", stop), *sheet.hints)
        self._step = step

    def action_step(self, direction: int) -> None:
        self._step(direction)


class DialogOverlay(Overlay):
    BINDINGS = bindings("details")

    is_live = True

    def __init__(self, dialog: Dialog, frame: Frame | None = None) -> None:
        super().__init__(dialog, frame)
        self._dialog = dialog

    async def on_key(self, event: events.Key) -> None:
        """A key that was typed ahead may arrive before the dialog has the focus."""
        await self._dialog.on_key(event)

    async def action_details(self) -> None:
        await self._dialog.press("enter", None)


class QuestionOverlay(DialogOverlay):
    """Closes with the `result` of the choice that was picked."""

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__(Question(title, choices))

    def action_leave(self) -> None:
        """The question is already being asked."""

    def action_merge(self) -> None:
        """The question must be answered first."""


class PlayOverlay(_SheetScreen):
    """Holds a dialog over the play screen, whose actions it passes to `perform`.

    Every key that may close it is a priority binding, so keys typed ahead reach what they were meant for.
    """

    BINDINGS = [
        *bindings(*PLAY_ACTIONS.values()),
        Binding("escape", "back", priority=True),
        Binding("enter", "press('enter', None)", priority=True),
        *(Binding(key, f"press({key!r}, {sign!r})", priority=True) for key, sign in _CHOICE_KEYS.items()),
    ]

    def __init__(self, dialog: Dialog, perform: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(dialog)
        dialog.uses_keymap = False
        self.dialog = dialog
        self._perform = perform

    async def action_press(self, key: str, character: str | None) -> None:
        await caught_up(self.dialog)
        if self.dialog.is_attached:
            await self.dialog.press(key, character)

    async def action_key(self, name: str) -> None:
        await caught_up(self.dialog)
        if self.dialog.is_attached and not await self.dialog.takes(name):
            await self._perform(name)

    async def action_leave(self) -> None:
        await self._perform("menu")

    def action_details(self) -> None:
        self.app.call_later(self.dialog.press, "enter", None)

    def action_click(self, name: str) -> None:
        self.app.call_later(self.action_key, name)

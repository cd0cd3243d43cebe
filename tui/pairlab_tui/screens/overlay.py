"""A screen that holds one sheet over a session, and keeps it up to date."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult
from textual.events import Click
from textual.screen import ModalScreen

from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.sheets import MergeSheet, Sheet


class Overlay(ModalScreen[OverlayResult]):
    DEFAULT_CSS = "Overlay { align: center middle; background: $background 70%; }"
    BINDINGS = bindings("back", "leave", "theme", "live", "merge")

    needs_a_run = False
    """Whether it has no point once the session is over."""

    def __init__(self, sheet: Sheet, frame: Frame) -> None:
        super().__init__()
        self.sheet = sheet
        self._frame = frame

    def compose(self) -> ComposeResult:
        yield self.sheet

    def on_mount(self) -> None:
        self.show(self._frame)

    def show(self, frame: Frame) -> None:
        self._frame = frame
        if self.sheet.is_attached:
            self.sheet.show(frame)

    def close(self, wish: OverlayResult = None) -> None:
        if self.is_active:
            self.dismiss(wish)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.close()

    def action_back(self) -> None:
        self.close()

    def action_leave(self) -> None:
        self.close("leave")

    def action_merge(self) -> None:
        self.close(None if isinstance(self.sheet, MergeSheet) else "merge")

    def action_live(self) -> None:
        self.sheet.viewport.held = self.sheet.viewport.last_top
        self.sheet.redraw()


class SteppingOverlay(Overlay):
    """The playhead can move beneath it, from one `stop` to the next."""

    BINDINGS = bindings("next_event", "previous_event")

    def __init__(self, sheet: Sheet, frame: Frame, stop: str, step: Callable[[int], None]) -> None:
        super().__init__(sheet, frame)
        sheet.hints = (Hint("previous_event next_event", stop, "step(1)"), *sheet.hints)
        self._step = step

    def action_step(self, direction: int) -> None:
        self._step(direction)

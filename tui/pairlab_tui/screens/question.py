"""Asks the user to choose, before anything that cannot be undone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events

from pairlab_tui.drawing.blocks import Prose, clickable, hang
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.sheets import Sheet


@dataclass(frozen=True)
class Choice:
    letter: str
    title: str
    consequence: str
    wish: OverlayResult

    def draw(self, width: int) -> list[Text]:
        title = Text.assemble(" ", (f" {self.letter} ", "team.chip"), " ", (self.title, "strong"))
        rows = [title, *hang(Text("     "), Text.assemble((self.consequence, "muted")), width)]
        return [*(clickable(row, f"screen.choose('{self.letter}')") for row in rows), Text()]


class _Choices(Sheet):
    DEFAULT_CSS = "_Choices { max-width: 66; }"

    hints = (Hint("details", "choose"), Hint("back", "cancel"))

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        super().__init__()
        self.tabs = [Tab(title)]
        self.choices = choices
        # It starts on the last, which changes nothing, so that a stray Enter does no harm.
        self.cursor = len(choices) - 1
        self.viewport.blocks = [Prose(), *choices]

    def is_selected(self, index: int) -> bool:
        return index - 1 == self.cursor

    def action_move(self, rows: int) -> None:
        self.cursor = (self.cursor + rows) % len(self.choices)
        self.redraw()


class Question(Overlay):
    BINDINGS = bindings("details")

    needs_a_run = True

    def __init__(self, title: str, choices: Sequence[Choice]) -> None:
        self._choices = _Choices(title, choices)
        super().__init__(self._choices, Frame())

    def on_key(self, event: events.Key) -> None:
        if any(choice.letter == event.key for choice in self._choices.choices):
            event.stop()
            self.action_choose(event.key)

    def action_choose(self, letter: str) -> None:
        self.close(next(choice.wish for choice in self._choices.choices if choice.letter == letter))

    def action_details(self) -> None:
        self.close(self._choices.choices[self._choices.cursor].wish)

    def action_leave(self) -> None:
        """The question is already being asked."""

    def action_merge(self) -> None:
        """The question must be answered first."""

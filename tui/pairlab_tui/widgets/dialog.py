"""What opens over a screen: a sheet to read, a dialog with choices, and a question."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.geometry import Size

from pairlab_tui.drawing.blocks import Block, Blocks, Prose, clickable, hang, joined
from pairlab_tui.keys import key_label
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.pane import MARGIN, Pane, Tab

Callback = Callable[[], Awaitable[object]]

_SCROLL_KEYS = ("up", "down", "pageup", "pagedown", "home", "end")


class Sheet(Pane):
    """A pane that is as tall as what it holds, up to the height of the screen."""

    DEFAULT_CSS = "Sheet { width: 100%; max-width: 124; height: auto; max-height: 96%; }"

    hints: Sequence[Hint] = (Hint("back", "close"),)
    is_merge_preview = False

    def fill(self, blocks: Blocks) -> None:
        self.viewport.blocks = joined([Prose()], blocks)
        self.remeasure()
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        blocks, rows = self.viewport.blocks, 2
        for index in range(min(len(blocks), viewport.height)):
            rows += len(blocks[index].draw(max(1, width - MARGIN)))
        return max(5, rows)

    def shown_hints(self) -> Sequence[Hint]:
        return self.hints

    def hint_texts(self) -> list[Text]:
        return [self.hint(hint.binding, hint.words, hint.action) for hint in self.shown_hints()]

    def footnote(self) -> Text:
        return Text("   ").join(filter(None, [self.more_below("warn"), *self.hint_texts()]))


@dataclass(frozen=True)
class Choice:
    """Picking it closes the dialog, hands `result` to whoever opened that, and then awaits `run`."""

    letter: str
    title: str
    consequence: str = ""
    run: Callback | None = None
    result: object = None

    def draw(self, width: int) -> list[Text]:
        title = Text.assemble((f" {self.letter} ", "team.chip"), " ", (self.title, "strong"))
        rows = [title, *hang(Text("    "), Text.assemble((self.consequence, "muted")), width)]
        return [*map(self.button, rows), Text()]

    def button(self, text: Text) -> Text:
        return clickable(text, f"press({self.letter!r})")


class Dialog(Sheet):
    """Something to read, with choices in its bottom edge. Each is made by its letter, and none by Enter."""

    DEFAULT_CSS = "Dialog { max-width: 100; }"

    closing = "close"
    """What the hint for Escape says."""
    takes_text = False
    """Whether every key goes to `press`, and none to the bindings of the screen."""
    uses_keymap = True
    """False where Enter and Escape cannot be remapped."""

    def __init__(self, title: str, blocks: Blocks = (), choices: Sequence[Choice] = ()) -> None:
        super().__init__()
        self.tabs = [Tab(title)]
        self.choices = choices
        self.viewport.blocks = joined([Prose()], blocks)

    async def on_key(self, event: events.Key) -> None:
        if self.takes_text or event.key in _SCROLL_KEYS or self._choice_for(event.character):
            event.stop().prevent_default()
            await self.press(event.key, event.character)

    def action_press(self, letter: str) -> None:
        # A choice removes this widget, so it runs on the app's task.
        self.app.call_later(self.press, letter, letter)

    async def press(self, key: str, character: str | None) -> None:
        if key in ("home", "end"):
            (self.action_top if key == "home" else self.action_bottom)()
        elif key in _SCROLL_KEYS:
            direction = -1 if key.endswith("up") else 1
            (self.action_page if key.startswith("page") else self.action_move)(direction)
        elif choice := self._choice_for(character):
            await self.finish(choice.run, choice.result)

    async def takes(self, action: str) -> bool:
        """Act on one of the play screen's actions, or return False to be closed and let it through."""
        return False

    async def finish(self, run: Callback | None = None, result: object = None) -> None:
        if self.is_attached and self.screen.is_active:
            self.screen.dismiss(result)
            if run:
                await run()

    def key(self, binding: str) -> str:
        return super().key(binding) if self.uses_keymap else key_label(binding, {})

    def buttons(self) -> list[Text]:
        return [
            choice.button(Text(f" {choice.letter}  {choice.title} ", "team.chip")) for choice in self.choices
        ]

    def hint_texts(self) -> list[Text]:
        return [*self.buttons(), self.hint("back", self.closing)]

    def _choice_for(self, letter: str | None) -> Choice | None:
        return next((choice for choice in self.choices if choice.letter == letter), None)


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
            choice = self.choices[self._cursor]
            await self.finish(choice.run, choice.result)
        else:
            await super().press(key, character)

    def buttons(self) -> list[Text]:
        return [self.hint("details", "choose")]

    def is_selected(self, index: int) -> bool:
        return index == self._first + self._cursor

    def action_move(self, rows: int) -> None:
        self._cursor = (self._cursor + rows) % len(self.choices)
        self.viewport.reveal(self._first + self._cursor)
        self.redraw()

"""The base of every widget here: it paints rows, and sends the terminal only those that changed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from rich.text import Text
from textual.dom import DOMNode
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from pairlab_tui.drawing.blocks import clickable, key_notes
from pairlab_tui.keys import ACTIONS, key_label, keymap_of
from pairlab_tui.themes import console_for


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._strips: list[Strip] = []
        self._painted_for: tuple[Size, str] | None = None

    def paint(self, width: int, height: int) -> list[Strip]:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def redraw(self) -> None:
        if not (self.is_mounted and self.display and self.size):
            self._painted_for = None
            self.refresh()
            return
        before = self._strips
        self._repaint()
        refresh_changed_rows(self, before, self._strips)

    def remeasure(self) -> None:
        """For a height of `auto`, when what it holds has changed."""
        self.clear_cached_dimensions()
        self.refresh(layout=True)

    def render_line(self, y: int) -> Strip:
        if self._painted_for != (self.size, self.app.theme):
            self._repaint()
        return self._strips[y] if y < len(self._strips) else self.strip(Text(), self.size.width)

    def strip(self, text: Text, width: int, background: str = "") -> Strip:
        """A row of exactly this width. The text's own style reaches to the end of it."""
        console = console_for(self.app.theme)
        style = console.get_style("base")
        for name in filter(None, (background, text.style)):
            style += console.get_style(name)
        return Strip(text.render(console)).apply_style(style).adjust_cell_length(max(0, width), style)

    def key(self, binding: str) -> str:
        return key_label(binding, keymap_of(self))

    def hint(self, binding: str, words: str, action: str = "") -> Text:
        """A key and what it does, which a click does too.

        For a pair of keys, give two ids with a space. A click then runs the second, unless given an `action`.
        """
        ids = binding.split()
        text, action = key_notes((" ".join(map(self.key, ids)), words)), action or ACTIONS[ids[-1]].runs
        return clickable(text, action if action.startswith(("app.", "focused.")) else f"screen.{action}")

    def _repaint(self) -> None:
        self._painted_for = (self.size, self.app.theme)
        self._strips = self.paint(*self.size)


class DrawnRow(Canvas):
    """One row, drawn by a function of its width."""

    DEFAULT_CSS = "DrawnRow { height: 1; }"

    def __init__(self, draw: Callable[[int], Text], background: str = "") -> None:
        super().__init__()
        self._draw, self._background = draw, background

    def paint(self, width: int, height: int) -> list[Strip]:
        return [self.strip(self._draw(width), width, self._background)]


class FittedBar(Canvas):
    """A raised bar that is as tall as its rows."""

    DEFAULT_CSS = "FittedBar { height: auto; }"

    def rows(self, width: int) -> list[Text]:
        raise NotImplementedError

    def refit(self) -> None:
        if len(self.rows(self.size.width)) != self.size.height:
            self.remeasure()
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.rows(width))

    def paint(self, width: int, height: int) -> list[Strip]:
        return [self.strip(row, width, "raised") for row in self.rows(width)]


def refresh_changed_rows(widget: Widget, before: Sequence[Strip], after: Sequence[Strip]) -> None:
    rows, width = enumerate(itertools.zip_longest(before, after)), widget.size.width
    if changed := [Region(0, y, width, 1) for y, (old, new) in rows if old != new]:
        widget.refresh(*changed)


def copy_text(node: DOMNode, text: str) -> None:
    """The clipboard takes only UTF-8, which a path or a message need not be."""
    node.app.copy_to_clipboard(text.encode(errors="replace").decode())

"""The base of every widget here: it paints rows, and sends the terminal only those that changed."""

from __future__ import annotations

from rich.text import Text
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from pairlab_tui.drawing.blocks import clickable
from pairlab_tui.keys import key_label, keymap_of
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
        for y, strip in enumerate(self._strips):
            if y >= len(before) or strip != before[y]:
                self.refresh(Region(0, y, self.size.width, 1))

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
        """A key and what it does, which a click does too. For a pair of keys, give two ids with a space."""
        text = Text.assemble((" ".join(map(self.key, binding.split())), "strong"), (f" {words}", "muted"))
        return clickable(
            text, action if action.startswith(("app.", "focused.")) else f"screen.{action or binding}"
        )

    def _repaint(self) -> None:
        self._painted_for = (self.size, self.app.theme)
        self._strips = self.paint(*self.size)

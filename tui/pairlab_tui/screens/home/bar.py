"""The bar above the home screen: its tabs, and beneath them whatever has just happened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from pairlab.text.clean import squeeze
from pairlab.text.wording import Tone
from pairlab_tui.drawing.blocks import clickable, first_rows, keep_end, spread, wrap
from pairlab_tui.widgets.canvas import Canvas

BANNER_ROWS = 5


@dataclass(frozen=True)
class Banner:
    text: str = ""
    tone: Tone = "muted"

    @classmethod
    def failure(cls, cause: object) -> Banner:
        return cls(f"✗ {cause}", "bad")


class HomeBar(Canvas):
    _tabs: Sequence[tuple[str, str, bool]] = ()
    _note = ""
    _banner = Banner()

    def show(self, tabs: Sequence[tuple[str, str, bool]], note: str, banner: Banner) -> None:
        """Each tab is a name, a title, and whether it is the one in view."""
        self._tabs, self._note, self._banner = tabs, note, banner
        if 1 + len(self._banner_rows(self.size.width)) != self.size.height:
            self.clear_cached_dimensions()
            self.refresh(layout=True)
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return 1 + len(self._banner_rows(width))

    def paint(self, width: int, height: int) -> list[Strip]:
        left = Text.assemble(" ", ("pair", "seat0.bold"), ("lab", "seat1.bold"), "  ")
        for name, title, is_shown in self._tabs:
            label = f" {self.key(f'home_{name}')} {title} "
            tab = Text.assemble((label, "team.chip" if is_shown else "plain"))
            left.append_text(clickable(tab, f"screen.show_tab('{name}')")).append(" ")
        note = Text.assemble((keep_end(squeeze(self._note), width - left.cell_len - 3), "muted"), " ")
        rows = [spread(left, note, width), *self._banner_rows(width)]
        return [self.strip(row, width, "raised") for row in rows]

    def _banner_rows(self, width: int) -> list[Text]:
        if not self._banner.text:
            return []
        room = max(20, width - 2)
        rows = first_rows(wrap(Text(squeeze(self._banner.text, 1000)), room), BANNER_ROWS, room)
        return [Text.assemble(" ", row, style=f"{self._banner.tone}.wash") for row in rows]

"""A menu whose rows are in columns, under headings that stay in place."""

from __future__ import annotations

from collections.abc import Mapping

from rich.text import Text
from textual.strip import Strip

from pairlab_tui.drawing.blocks import spread
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.menu import Menu
from pairlab_tui.widgets.pane import MARGIN

GAP = 2
_FIGURES = ("Done", "Running", "Errors", "Cost", "Passed", "Rate", "Steps", "Repeat")
"""The columns that are aligned to the right."""

Widths = Mapping[str, int]
"""By heading, from left to right."""


def across(cells: Mapping[str, Text], widths: Widths) -> Text:
    return Text(" " * GAP).join(
        spread(Text(), cells[name], room)
        if name.capitalize() in _FIGURES
        else spread(cells[name], Text(), room)
        for name, room in widths.items()
    )


def spare(widths: Widths, width: int) -> int:
    return max(0, width - sum(widths.values()) - GAP * (len(widths) - 1))


def styled(words: str, style: str = "") -> Text:
    """The style stops where the words do."""
    return Text.assemble((words, style))


class Table(Menu):
    HEAD_ROWS = 2

    def headings(self, width: int) -> Text:
        raise NotImplementedError

    def paint(self, width: int, height: int) -> list[Strip]:
        top, *rest = super().paint(width, height - 1)
        edge = seat_style(None, "" if self.has_focus else "edge")
        headings = spread(self.headings(width - MARGIN), Text(), width - MARGIN)
        return [top, self.strip(Text.assemble(("│ ", edge), headings, (" │", edge)), width), *rest]

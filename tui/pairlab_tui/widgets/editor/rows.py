"""Draws one row of the editor: its gutter, its code and whatever is lit on top."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from pairlab_tui.themes import console_for, seat_style
from pairlab_tui.widgets.editor.cells import cell_starts, column_at, glyph
from pairlab_tui.widgets.editor.changes import ADDED, CHANGED, DELETED
from pairlab_tui.widgets.editor.colours import Styles

CLASHING, FAULTY, CLAIMED = "!", "✗", "▌"

_MARK_STYLES = {
    CLASHING: "bad.chip",
    FAULTY: "bad.bold",
    ADDED: "good.bold",
    CHANGED: "warn.bold",
    DELETED: "bad.bold",
    "": "",
}


class Highlight(NamedTuple):
    """A style laid over some columns. The column after the text stands for the line's ending."""

    start: int
    stop: int
    style: str


class Gutter(NamedTuple):
    number: int
    mark: str
    claimant: str
    width: int


@functools.lru_cache(maxsize=512)
def draw_row(
    theme: str,
    gutter: Gutter,
    text: str,
    styles: Styles,
    lights: tuple[Highlight, ...],
    cells: range,
    is_current: bool,
) -> Strip:
    ground = "current" if is_current else ""
    code = _draw_code(theme, ground, text, styles, lights, cells)
    return Strip([*_draw_gutter(theme, ground, gutter), *code], gutter.width + len(cells))


def _draw_gutter(theme: str, ground: str, gutter: Gutter) -> list[Segment]:
    number, mark, claimant, width = gutter
    return [
        Segment(mark or " ", _style(theme, ground, _MARK_STYLES[mark])),
        Segment(f"{number:>{width - 3}}", _style(theme, ground, "strong" if ground else "muted")),
        Segment(
            f"{CLAIMED} " if claimant else "  ", _style(theme, ground, claimant and seat_style(claimant))
        ),
    ]


@functools.lru_cache(maxsize=512)
def _draw_code(
    theme: str, ground: str, text: str, styles: Styles, lights: tuple[Highlight, ...], cells: range
) -> Strip:
    starts = cell_starts(text)
    columns = range(column_at(text, cells.start), column_at(text, cells.stop) + 1)
    lit = {column: light.style for light in lights for column in _overlap(light, columns)}

    def look(column: int) -> tuple[str, str]:
        is_stand_in = column < len(text) and glyph(text[column]) != text[column]
        return "warn" if is_stand_in else styles[column], lit.get(column, "")

    def shown(column: int) -> str:
        if column == len(text):
            return " "
        return " " * (starts[column + 1] - starts[column]) if text[column] == "\t" else glyph(text[column])

    strip = Strip(
        Segment("".join(map(shown, run)), _style(theme, ground, *names))
        for names, run in itertools.groupby(columns, look)
    )
    left = cells.start - starts[columns.start]
    if starts[-1] <= cells.stop:
        return strip.crop_extend(left, left + len(cells), _style(theme, ground))
    more = Strip([Segment("›", _style(theme, ground, "muted"))])
    return Strip.join([strip.crop_extend(left, left + len(cells) - 1, _style(theme, ground)), more])


def draw_offered(theme: str, name: str, note: str, width: int, *, is_picked: bool) -> Strip:
    """A row of the list of completions."""
    style = _style(theme, "selection" if is_picked else "offered")
    row = Strip([Segment(f"{'›' if is_picked else ' '}{name}", style)])
    return Strip.join([row.crop_extend(0, max(0, width - len(note)), style), Strip([Segment(note, style)])])


def draw_blank(theme: str, width: int) -> Strip:
    return Strip.blank(width, _style(theme))


def _overlap(light: Highlight, columns: range) -> range:
    return range(max(light.start, columns.start), min(light.stop, columns.stop))


@functools.cache
def _style(theme: str, *names: str) -> Style:
    own = {"current": "raised", "current_match": "warn.chip"}
    console = console_for(theme)
    return Style.combine(console.get_style(own.get(name, name)) for name in ("base", *names) if name)

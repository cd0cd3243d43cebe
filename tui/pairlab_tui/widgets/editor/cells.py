"""How each character of a line shows in a terminal, and in which cell."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Sequence

from rich.cells import cell_len

from pairlab.text.clean import clean

TAB_WIDTH = 4


@functools.lru_cache(maxsize=4096)
def glyph(character: str) -> str:
    """An editor hides nothing, so a character that `clean` would drop gets a placeholder."""
    return clean(character) or "◌"


@functools.lru_cache(maxsize=512)
def cell_starts(text: str) -> Sequence[int]:
    """The first cell of each character, and the cell after the last."""
    if text.isascii() and "\t" not in text:
        return range(len(text) + 1)
    starts = [0]
    for character in text:
        width = TAB_WIDTH - starts[-1] % TAB_WIDTH if character == "\t" else cell_len(glyph(character))
        starts.append(starts[-1] + width)
    return starts


def column_at(text: str, cell: int) -> int:
    """The character that covers a cell, or the line's end."""
    return max(0, bisect.bisect_right(cell_starts(text), cell) - 1)

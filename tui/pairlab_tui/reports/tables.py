"""A report's tables, fitted to a width without cutting a name or a figure.

rich's tables cannot move the columns that do not fit into a second table, which wide reports need.
"""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.text import Text

from pairlab.reports.document import Table
from pairlab.text.clean import clean

GUTTER = 2
NARROWEST_TEXT = 16


def wrap(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(clean(text), width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)] or [""]


def padded(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def table(block: Table, width: int) -> Iterator[Text]:
    """Columns that do not fit go into another table below, with the rows' names again."""
    rows = [[clean(cell) for cell in row] for row in block.rows]
    names = [clean(name) for name in block.columns]
    cells = [max((cell_len(row[column]) for row in rows), default=1) for column in range(len(names))]
    roomy = [max(size, cell_len(name), 1) for size, name in zip(cells, names, strict=True)]
    # A heading may wrap, but not within a word of ordinary length.
    tight = [
        max(1, size, *(min(cell_len(word), NARROWEST_TEXT) for word in name.split()))
        for size, name in zip(cells, names, strict=True)
    ]
    words = list(range(block.text_columns))
    whole_words = {column: max(NARROWEST_TEXT, _longest_word(rows, column)) for column in words}
    longest = _longest_word(rows, 0)
    least = sum(min(tight[column], NARROWEST_TEXT) + GUTTER for column in words)
    least += max(0, min(longest, width // 3) - NARROWEST_TEXT)
    parts: list[list[int]] = [[]]
    for column in range(block.text_columns, len(names)):
        if parts[-1] and least + sum(tight[held] + GUTTER for held in parts[-1]) + tight[column] > width:
            parts.append([])
        parts[-1].append(column)
    for number, part in enumerate(parts):
        columns = words + part
        room = width - GUTTER * (len(columns) - 1)
        sizes = {column: tight[column] for column in columns}
        # Text is wrapped at its spaces before any word is broken.
        for floors in (whole_words, dict.fromkeys(words, 4)):
            while sum(sizes.values()) > room and (loose := [at for at in words if sizes[at] > floors[at]]):
                sizes[max(loose, key=sizes.__getitem__)] -= 1
        for column in columns:
            sizes[column] = min(roomy[column], sizes[column] + max(0, room - sum(sizes.values())))
        if number:
            yield Text()
        heading = _lines(names, sizes, block.text_columns, from_bottom=True)
        yield from (Text(line, "bold") for line in heading)
        yield Text("─" * min(width, sum(sizes.values()) + GUTTER * (len(columns) - 1)), "dim")
        for row in rows:
            yield from map(Text, _lines(row, sizes, block.text_columns))


def _longest_word(rows: Sequence[Sequence[str]], column: int) -> int:
    return max((cell_len(word) for row in rows for word in row[column].split()), default=0)


def _lines(row: Sequence[str], sizes: dict[int, int], words: int, *, from_bottom: bool = False) -> list[str]:
    order = -1 if from_bottom else 1
    wrapped = [wrap(row[column], size)[::order] for column, size in sizes.items()]
    return [
        (" " * GUTTER).join(
            padded(cell, size, right=column >= words)
            for cell, (column, size) in zip(line, sizes.items(), strict=True)
        )
        for line in itertools.zip_longest(*wrapped, fillvalue="")
    ][::order]

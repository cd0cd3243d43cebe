"""Lines up rows of plain text, in the same way for a terminal, a pipe and a log file."""

from __future__ import annotations

from collections.abc import Sequence

from pairlab.text.clean import clean

INDENT = "  "


def table(rows: Sequence[Sequence[object]], *, figures: bool = False) -> list[str]:
    """One line for each row, however long. With `figures`, every column but the first is right-aligned."""
    # Imported late, since a command that prints JSON or opens a screen may never need it.
    from rich.cells import cell_len
    from rich.console import Console, RenderableType
    from rich.segment import Segment, Segments
    from rich.table import Table
    from rich.text import Text

    gap = 2 if figures else 3
    grid = Table.grid(padding=(0, gap, 0, 0))
    # Each column is one tall cell: a cell for each value takes seconds for a list of thousands of sessions.
    columns: list[RenderableType] = []
    total_width = 0
    for values in zip(*rows, strict=True):
        cells = [clean(str(value)).replace("\n", " ") for value in values]
        width = max(1, *map(cell_len, cells))
        total_width += width + gap
        grid.add_column(width=width, no_wrap=True)
        if figures and columns:
            columns.append(Text("\n".join(cells), justify="right"))
        else:
            columns.append(Segments(map(Segment, cells), new_lines=True))
    grid.add_row(*columns)
    lines = Console(width=total_width, height=len(rows)).render_lines(grid, pad=False)
    return [INDENT + "".join(segment.text for segment in line).rstrip() for line in lines]

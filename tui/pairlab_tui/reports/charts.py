"""Each kind of figure, in characters."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from pairlab.reports.document import Bars, Figure, HeatMap, Lines, Stacks, Table, Unit, value_range
from pairlab.reports.numbers import amount
from pairlab.text.clean import clean_line
from pairlab_tui.reports.tables import padded, table, wrap

COLOURS = ("cyan", "magenta", "green", "red", "blue", "yellow")
FILLS = "█▒░▚▓·▞+"
SHADES = "·░▒▓█"
MARKS = "ox+#@%"
LINE_ROWS = 11
VALUE_WIDTH = 8


def chart(figure: Figure, width: int) -> Iterator[Text]:
    match figure:
        case Bars():
            return _bars(figure, width)
        case Lines():
            return _lines(figure, width)
        case Stacks():
            return _stacks(figure, width)
        case HeatMap():
            return _heat_map(figure, width)


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _place(value: float, low: float, high: float, cells: int) -> int:
    return max(0, min(cells - 1, round((value - low) / ((high - low) or 1) * (cells - 1))))


def _margin(labels: Iterable[str], width: int) -> int:
    return min(width * 2 // 5, max((cell_len(clean_line(label)) for label in labels), default=0) or 1)


def _labelled(label: str, margin: int, body: Text) -> Iterator[Text]:
    first, *rest = wrap(label, margin)
    yield Text.assemble(padded(first, margin), "  ", body)
    yield from map(Text, rest)


def _tick(value: float, unit: Unit) -> str:
    return f"{value:.3g}" if unit == "number" else f"{value * 100:z.0f}{'%' if unit == 'share' else ''}"


def _axis(indent: int, cells: int, low: str, name: str, high: str) -> Iterator[Text]:
    room = cells - len(low) - len(high)
    first, *rest = (
        padded(" " * ((room - cell_len(part)) // 2) + part, room) for part in wrap(name, max(2, room - 2))
    )
    yield Text(" " * indent + low + first + high, "dim")
    yield from (Text(" " * (indent + len(low)) + part, "dim") for part in rest)


def _bars(figure: Bars, width: int) -> Iterator[Text]:
    """A bar would hide half of its interval, so a value that has one is a dot between whiskers."""
    margin = _margin((bar.label for bar in figure.bars), width)
    cells, (low, high) = width - margin - 2 - VALUE_WIDTH, value_range(figure)
    zero = _place(0, low, high, cells)
    has_intervals = any(bar.interval for bar in figure.bars)
    for bar in figure.bars:
        track = ["│" if low < 0 and cell == zero else "·" for cell in range(cells)]
        start = end = 0
        if bar.value is not None:
            dot = _place(bar.value, low, high, cells)
            start, end = sorted((dot, dot if has_intervals else zero))
            if bar.interval:
                start, end = (_place(value, low, high, cells) for value in bar.interval)
                track[start : end + 1] = ["┼" if held == "│" else "─" for held in track[start : end + 1]]
                track[start], track[end] = "├", "┤"
            if has_intervals:
                track[dot] = "●"
            elif bar.value:
                track[start : end + 1] = "█" * (end + 1 - start)
            end += 1
        drawn = "".join(track)
        body = Text.assemble(
            (drawn[:start], "dim"), (drawn[start:end], _colour(bar.colour)), (drawn[end:], "dim")
        )
        yield from _labelled(bar.label, margin, body + amount(bar.value, figure.unit).rjust(VALUE_WIDTH))
    yield from _axis(margin + 2, cells, _tick(low, figure.unit), figure.axis, _tick(high, figure.unit))


def _lines(figure: Lines, width: int) -> Iterator[Text]:
    low, high = value_range(figure)
    xs = [point.x for line in figure.lines for point in line.points] or [0]
    cells = width - VALUE_WIDTH - len(figure.lines)
    grid = [[(" ", "")] * (width - VALUE_WIDTH) for _ in range(LINE_ROWS)]
    marks = []
    for number, line in enumerate(figure.lines):
        # Each line stands one cell to the right of the last, so that none hides another.
        spots = [(_place(point.x, min(xs), max(xs), cells) + number, point) for point in line.points]
        for (left, one), (right, other) in itertools.pairwise(spots):
            for column in range(left + 2, right - 1, 2):
                value = one.y + (other.y - one.y) * (column - left) / (right - left)
                grid[_place(value, low, high, LINE_ROWS)][column] = ("·", _colour(number))
        for column, point in spots:
            if point.interval and len(spots) * 3 < cells:
                bottom, top = (_place(value, low, high, LINE_ROWS) for value in point.interval)
                for row in range(bottom, top + 1):
                    grid[row][column] = ("│", _colour(number))
            marks.append((_place(point.y, low, high, LINE_ROWS), column, number))
    for row, column, number in marks:
        grid[row][column] = (MARKS[number % len(MARKS)], f"bold {_colour(number)}")
    yield from (Text(line, "dim") for line in wrap(figure.axis, width))
    for row in reversed(range(LINE_ROWS)):
        tick = _tick(low + (high - low) * row / (LINE_ROWS - 1), figure.unit) if row % 5 == 0 else ""
        yield Text.assemble((f"{tick[: VALUE_WIDTH - 2]:>{VALUE_WIDTH - 2}}┤ ", "dim"), *grid[row])
    yield from _axis(VALUE_WIDTH, cells, f"{min(xs):g}", figure.x_axis, f"{max(xs):g}")
    keys = [(number, MARKS[number % len(MARKS)], line.label) for number, line in enumerate(figure.lines)]
    yield from _legend(keys, width)


def _stacks(figure: Stacks, width: int) -> Iterator[Text]:
    margin = _margin(figure.rows, width)
    cells = width - margin - 2 - VALUE_WIDTH
    for label, counts in figure.rows.items():
        edges = [
            round(total / (sum(counts) or 1) * cells) for total in itertools.accumulate(counts, initial=0)
        ]
        body = Text()
        for part, (start, end) in enumerate(itertools.pairwise(edges)):
            body.append(FILLS[part % len(FILLS)] * (end - start), _colour(part))
        yield from _labelled(label, margin, body + f"{sum(counts):g}".rjust(VALUE_WIDTH))
    used = [part for part in range(len(figure.parts)) if any(row[part] for row in figure.rows.values())]
    yield from _legend([(part, FILLS[part % len(FILLS)] * 2, figure.parts[part]) for part in used], width)


def _heat_map(figure: HeatMap, width: int) -> Iterator[Text]:
    low, high = value_range(figure)
    rows = []
    for row, (label, values) in enumerate(zip(figure.rows, figure.values, strict=True)):
        texts = figure.texts[row] if figure.texts else [amount(value, figure.unit) for value in values]
        shades = [
            "" if value is None else SHADES[_place(value, low, high, len(SHADES))] * 2 for value in values
        ]
        rows.append([label, *(f"{text} {shade}".strip() for text, shade in zip(texts, shades, strict=True))])
    yield from table(Table([figure.axis, *figure.columns], rows), width)
    scale = f"{figure.axis}: {_tick(low, figure.unit)} {SHADES} {_tick(high, figure.unit)}"
    yield from (Text(line, "dim") for line in wrap(scale, width))


def _legend(keys: Sequence[tuple[int, str, str]], width: int) -> Iterator[Text]:
    line = Text()
    for number, mark, label in keys:
        for position, part in enumerate(wrap(label, width - 6)):
            key = Text.assemble((" " * len(mark) if position else mark, _colour(number)), f" {part}   ")
            if line.cell_len + key.cell_len > width:
                yield line
                line = Text()
            line += key
    yield line

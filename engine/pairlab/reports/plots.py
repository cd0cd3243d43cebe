"""Draws a figure for a paper: a page wide, and readable without telling colours apart."""

from __future__ import annotations

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter

from pairlab.reports.document import Bars, Figure, HeatMap, Lines, Stacks, Unit, value_range
from pairlab.reports.numbers import amount
from pairlab.text.clean import visible

WIDTH = 6.5
# Okabe and Ito's palette.
COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#BBBBBB", "#F0E442", "#D55E00", "#0072B2")
LINE_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555", "#E69F00")
HATCHES = ("", "///", "...", "xx", "\\\\\\", "++", "oo", "--")
INK = "#1a1a1a"
_STYLE: Any = {
    "font.size": 8.5,
    "font.family": "DejaVu Sans",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.6,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "pairlab",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw(figure: Figure, formats: Iterable[str] = ("svg", "pdf")) -> dict[str, bytes]:
    """The same figure always gives the same bytes, whatever the user's own matplotlib settings."""
    files = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(layout="constrained")
        axes = canvas.add_subplot()
        match figure:
            case Bars():
                height = _bars(axes, figure)
            case Lines():
                height = _lines(canvas, axes, figure)
            case Stacks():
                height = _stacks(canvas, axes, figure)
            case HeatMap():
                height = _heat_map(canvas, axes, figure)
        canvas.set_size_inches(WIDTH, height)
        for suffix in formats:
            canvas.savefig(content := io.BytesIO(), format=suffix, metadata=_UNDATED[suffix])
            canvas.set_layout_engine("none")
            files[suffix] = content.getvalue()
    return files


def _wrapped(label: str, width: int = 34) -> str:
    return textwrap.fill(visible(label), width, break_on_hyphens=False)


def _ticks(axis: Axis, unit: Unit) -> None:
    if unit != "number":
        sign = "%" if unit == "share" else ""
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value * 100, 6):zg}{sign}"))


def _name_rows(axes: Axes, labels: Iterable[str]) -> float:
    """Returns the height that the rows need."""
    names = [_wrapped(label) for label in labels]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    return len(names) * (0.17 + 0.13 * max((name.count("\n") + 1 for name in names), default=1))


def _bars(axes: Axes, figure: Bars) -> float:
    for place, bar in enumerate(figure.bars):
        if bar.value is not None:
            axes.barh(place, bar.value, height=0.6, color=COLOURS[bar.colour % len(COLOURS)])
        if bar.interval:
            axes.plot(
                bar.interval, [place] * 2, color=INK, linewidth=1, marker="|", markersize=6, clip_on=False
            )
        value = amount(bar.value, figure.unit)
        axes.text(1.02, place, value, transform=axes.get_yaxis_transform(), va="center")
    low, high = value_range(figure)
    if low < 0:
        axes.axvline(0, color=INK, linewidth=0.6)
        axes.spines["left"].set_visible(False)
    axes.set(xlim=(low, high), xlabel=visible(figure.axis))
    axes.grid(axis="x")
    _ticks(axes.xaxis, figure.unit)
    return 0.6 + _name_rows(axes, (bar.label for bar in figure.bars))


def _lines(canvas: Canvas, axes: Axes, figure: Lines) -> float:
    looks = zip(*map(itertools.cycle, (LINE_COLOURS, "os^Dv", ("-", "--", "-.", ":"))), strict=False)
    handles = []
    for line, (colour, marker, dashes) in zip(figure.lines, looks, strict=False):
        xs, ys = [point.x for point in line.points], [point.y for point in line.points]
        bands = [point.interval or (point.y, point.y) for point in line.points]
        lows, highs = [low for low, _ in bands], [high for _, high in bands]
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.14, linewidth=0)
        every = max(1, len(xs) // 12)
        handles += axes.plot(
            xs, ys, color=colour, marker=marker, ms=4, markevery=every, ls=dashes, clip_on=False
        )
    axes.set(ylim=value_range(figure), xlabel=visible(figure.x_axis), ylabel=visible(figure.axis))
    axes.grid(axis="y")
    _ticks(axes.yaxis, figure.unit)
    names = [_wrapped(line.label, 40) for line in figure.lines]
    columns = 4 if all(len(name) <= 16 for name in names) else 2
    canvas.legend(handles, names, loc="outside upper center", ncols=columns)
    return 2.8 + 0.2 * math.ceil(len(names) / columns)


def _stacks(canvas: Canvas, axes: Axes, figure: Stacks) -> float:
    handles: dict[int, Any] = {}
    for place, counts in enumerate(figure.rows.values()):
        left = 0.0
        for part, number in enumerate(counts):
            if not number:
                continue
            share, look = number / sum(counts), part % len(COLOURS)
            handles[part] = axes.barh(
                place, share, 0.66, left=left, color=COLOURS[look], hatch=HATCHES[look], edgecolor="white"
            )
            if share > 0.05:
                plate = {"facecolor": COLOURS[look], "linewidth": 0, "pad": 1}
                axes.text(left + share / 2, place, f"{number:g}", ha="center", va="center", bbox=plate)
            left += share
    axes.set(xlim=(0, 1), xlabel=visible(figure.axis))
    _ticks(axes.xaxis, "share")
    if parts := sorted(handles):
        names = [_wrapped(figure.parts[part], 28) for part in parts]
        canvas.legend([handles[part] for part in parts], names, loc="outside upper center", ncols=3)
    return 0.7 + 0.22 * math.ceil(len(handles) / 3) + _name_rows(axes, figure.rows)


def _heat_map(canvas: Canvas, axes: Axes, figure: HeatMap) -> float:
    low, high = value_range(figure)
    if low < 0:
        low, high = -max(-low, high), max(-low, high)
    values = [[math.nan if value is None else value for value in row] for row in figure.values]
    cells = axes.pcolormesh(
        [column - 0.5 for column in range(len(figure.columns) + 1)],
        [row - 0.5 for row in range(len(figure.rows) + 1)],
        values,
        cmap="PuOr" if low < 0 else "Blues",
        vmin=low,
        vmax=high,
        edgecolors="white",
        linewidth=1.2,
    )
    size = min(8.5, 70 / len(figure.columns))
    for row, line in enumerate(figure.values):
        for column, value in enumerate(line):
            text = figure.texts[row][column] if figure.texts else amount(value, figure.unit)
            ink = "white" if value is not None and abs(value) > 0.6 * high else INK
            axes.text(column, row, visible(text), ha="center", va="center", color=ink, size=size)
    is_crowded = len(figure.columns) * max(map(len, figure.columns)) > 52
    names = [_wrapped(name, 24) for name in figure.columns]
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), names, **slant)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    _ticks(canvas.colorbar(cells, label=visible(figure.axis), aspect=25).ax.yaxis, figure.unit)
    return (1.3 if is_crowded else 0.6) + 0.85 * _name_rows(axes, figure.rows)

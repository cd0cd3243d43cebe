"""A report as one web page, with no scripts and no network requests."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path

from markupsafe import Markup

from pairlab.reports.document import (
    Bars,
    Document,
    Figure,
    Grid,
    HeatMap,
    Lines,
    Note,
    Section,
    Stacks,
    Table,
)
from pairlab.reports.numbers import amount, span
from pairlab.reports.plots import draw
from pairlab.text.html import page_environment

Drawings = Mapping[str, Mapping[str, bytes]]
"""By each figure's name, and then by suffix."""

_PAGE = "pairlab.reports"
_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


def draw_all(document: Document) -> Drawings:
    return {figure.name: draw(figure) for figure in document.figures}


def page_of(document: Document, drawings: Drawings) -> str:
    environment = page_environment(_PAGE, {"note": Note, "table": Table, "grid": Grid})
    addresses = {
        name: {
            suffix: f"data:{_TYPES[suffix]};base64,{base64.b64encode(content).decode()}"
            for suffix, content in files.items()
        }
        for name, files in drawings.items()
    }
    return environment.get_template("page.html").render(
        title=document.title,
        sections=[_without_paths(section, document.roots) for section in document.sections if section.blocks],
        addresses=addresses,
        numbers={figure.name: number for number, figure in enumerate(document.figures, 1)},
        alt_text=_alt_text,
        style=Markup(resources.files(_PAGE).joinpath("page.css").read_text(encoding="utf-8")),
    )


def _without_paths(section: Section, roots: Sequence[Path]) -> Section:
    """In its notes, a path starts at the name of a root, or of the folder that holds several."""
    above = {root.parent for root in roots} | {root.parent.parent for root in roots}
    above |= {Path(os.path.commonpath(roots)).parent} if roots else set()
    starts = sorted((f"{folder}/" for folder in above if folder.name), key=len, reverse=True)

    def cut(text: str) -> str:
        return re.sub(rf"(?<![\w/])({'|'.join(map(re.escape, starts))})", "", text) if starts else text

    blocks = [
        replace(block, text=cut(block.text), command=cut(block.command))
        if isinstance(block, Note) and not block.is_exact
        else block
        for block in section.blocks
    ]
    return replace(section, blocks=blocks)


def _alt_text(figure: Figure) -> str:
    """The figure's alt text."""
    rows: dict[str, list[str]]
    match figure:
        case Bars():
            rows = {
                bar.label: [amount(bar.value, figure.unit), span(bar.interval, figure.unit)]
                for bar in figure.bars
            }
        case Lines():
            rows = {
                line.label: [f"{amount(point.y, figure.unit)} at {point.x:g}" for point in line.points[:20]]
                for line in figure.lines
            }
        case Stacks():
            rows = {
                label: [
                    f"{part} {number:g}" for part, number in zip(figure.parts, counts, strict=True) if number
                ]
                for label, counts in figure.rows.items()
            }
        case HeatMap():
            rows = {
                label: [
                    f"{column} {amount(value, figure.unit)}"
                    for column, value in zip(figure.columns, line, strict=True)
                ]
                for label, line in zip(figure.rows, figure.values, strict=True)
            }
    return f"{figure.axis}. " + "; ".join(f"{label}: {', '.join(values)}" for label, values in rows.items())

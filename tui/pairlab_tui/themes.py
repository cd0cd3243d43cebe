"""The light and dark themes, and the named styles that everything is drawn in."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.theme import Theme as StyleSheet
from textual.color import Color
from textual.theme import Theme

from pairlab.record.settings import SUPERVISOR, TRUNK

SEAT_COLOURS = 4


@dataclass(frozen=True)
class Palette:
    dark: bool
    background: str
    raised: str
    edge: str
    muted: str
    text: str
    good: str
    bad: str
    warn: str
    clash: str
    """The background of a clashing line, picked to stay red in a terminal of 256 colours."""
    seats: tuple[str, ...]
    keyword: str
    string: str
    number: str
    name: str

    def wash(self, colour: str, strength: float) -> str:
        return Color.parse(self.background).blend(Color.parse(colour), strength).hex


PALETTES = {
    "dark": Palette(
        dark=True,
        background="#16181d",
        raised="#24272e",
        edge="#41454f",
        muted="#99a0af",
        text="#d9dde5",
        good="#7dd394",
        bad="#ff7d85",
        warn="#e9cd6f",
        clash="#54252c",
        seats=("#6db8ff", "#f5a962", "#c9a0ff", "#56d4c8"),
        keyword="#c3a6f0",
        string="#a5cf9b",
        number="#e8b88a",
        name="#8fc5ee",
    ),
    "light": Palette(
        dark=False,
        background="#fcfcfc",
        raised="#ededee",
        edge="#c4c4c6",
        muted="#5a5f6a",
        text="#23272f",
        good="#136e35",
        bad="#ba1c25",
        warn="#785a00",
        clash="#fcd3d5",
        seats=("#0a5cba", "#9d4700", "#753aca", "#006c65"),
        keyword="#7b3fb8",
        string="#2c6e35",
        number="#98490d",
        name="#175d9e",
    ),
}


def seat_style(seat: str | None, variant: str = "") -> str:
    """The name of a seat's style, or with None the team's. The variants are bold, chip, edge and wash."""
    owner = f"seat{(ord(seat[-1]) - ord('A')) % SEAT_COLOURS}" if seat else "team"
    owner = "warn" if seat == SUPERVISOR else owner
    owner = "team" if seat == TRUNK else owner
    return f"{owner}.{variant}" if variant else owner


def textual_theme(name: str) -> Theme:
    palette = PALETTES[name]
    return Theme(
        name=name,
        dark=palette.dark,
        primary=palette.seats[0],
        secondary=palette.seats[1],
        success=palette.good,
        warning=palette.warn,
        error=palette.bad,
        foreground=palette.text,
        background=palette.background,
        surface=palette.background,
        panel=palette.raised,
        # The second is a toast's background, which would otherwise be white on white in the light theme.
        variables={"text-muted": palette.muted, "panel-lighten-1": palette.wash(palette.text, 0.12)},
    )


@functools.cache
def console_for(theme: str) -> Console:
    """A console that prints nothing, and knows what each style's name means in this theme."""
    palette = PALETTES[theme]
    styles = {
        "base": f"{palette.text} on {palette.background}",
        "raised": f"on {palette.raised}",
        "plain": palette.text,
        "strong": f"bold {palette.text}",
        "thought": f"italic {palette.muted}",
        "edge": palette.edge,
        "playhead": f"bold {palette.text} on {palette.edge}",
        "added": f"on {palette.wash(palette.good, 0.11)}",
        "removed": f"on {palette.wash(palette.bad, 0.10)}",
        "clashing": f"on {palette.clash}",
        "selection": f"{palette.text} on {palette.wash(palette.seats[0], 0.30)}",
        "match": f"underline {palette.text} on {palette.wash(palette.warn, 0.25)}",
        "bracket": f"bold underline {palette.text} on {palette.wash(palette.seats[0], 0.2)}",
        "faulty": f"underline {palette.bad} on {palette.wash(palette.bad, 0.2)}",
        "offered": f"{palette.text} on {palette.wash(palette.text, 0.14)}",
        "cursor": f"{palette.background} on {palette.text}",
        "code.keyword": palette.keyword,
        "code.string": palette.string,
        "code.number": palette.number,
        "code.name": palette.name,
        "code.comment": f"italic {palette.muted}",
    }
    colours = {
        "team": palette.muted,
        "muted": palette.muted,
        "good": palette.good,
        "bad": palette.bad,
        "warn": palette.warn,
        **{f"seat{index}": colour for index, colour in enumerate(palette.seats)},
    }
    for name, colour in colours.items():
        styles[name] = colour
        styles[f"{name}.bold"] = f"bold {colour}"
        styles[f"{name}.chip"] = f"bold {palette.background} on {colour}"
        styles[f"{name}.edge"] = palette.wash(colour, 0.5)
        styles[f"{name}.wash"] = f"on {palette.wash(colour, 0.14)}"
    styles["team.bold"] = styles["strong"]
    return Console(theme=StyleSheet(styles, inherit=False))


def stylesheet(module_file: str) -> str:
    """The .tcss file beside a module, for a DEFAULT_CSS. CSS_PATH would parse all styles again on opening."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")

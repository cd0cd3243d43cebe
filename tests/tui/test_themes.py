"""Words can be read on every ground, in both themes and in the greys of NO_COLOR."""

import itertools

import pytest
from textual.filter import monochrome_style

from pairlab_tui.themes import PALETTES, SEAT_COLOURS, console_for

LEAST_CONTRAST = 4.5
"""WCAG's level AA for ordinary text."""

TONES = ["muted", "good", "bad", "warn", *(f"seat{index}" for index in range(SEAT_COLOURS))]
INKS = ["plain", *TONES, "code.keyword", "code.string", "code.number", "code.name", "code.comment"]
GROUNDS = ["base", "raised", "added", "removed", "clashing", *(f"{tone}.wash" for tone in TONES)]
LIGHTS = ["playhead", "selection", "match", "bracket", "cursor", *(f"{tone}.chip" for tone in TONES)]


def luminance(colour):
    shares = (channel / 255 for channel in colour.get_truecolor())
    red, green, blue = (
        share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(style):
    darker, lighter = sorted((luminance(style.color), luminance(style.bgcolor)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("theme", PALETTES)
def test_every_ink_stands_out_from_every_ground(theme, is_grey):
    style_of, faint = console_for(theme).get_style, {}
    for under, over in (*itertools.product(GROUNDS, INKS), *itertools.product(INKS, LIGHTS)):
        style = style_of("base") + style_of(under) + style_of(over)
        if (ratio := contrast(monochrome_style(style) if is_grey else style)) < LEAST_CONTRAST:
            faint[under, over] = round(ratio, 2)
    assert faint == {}

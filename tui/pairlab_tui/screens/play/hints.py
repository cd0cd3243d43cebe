"""Writes the play screen's keys as text that can be clicked."""

from __future__ import annotations

from rich.text import Text
from textual.widget import Widget

from pairlab_tui.drawing.blocks import clickable
from pairlab_tui.keys import PLAY_ACTIONS, key_label, keymap_of


def key_of(name: str, widget: Widget) -> str:
    """The first key of an action, the screen's or the editor's, once the user's keymap is applied."""
    return key_label(PLAY_ACTIONS[name].id if name in PLAY_ACTIONS else name, keymap_of(widget))


def button(text: Text, name: str) -> Text:
    return clickable(text, f"screen.click({name!r})")


def hint(name: str, words: str, widget: Widget) -> Text:
    """A key and what it does, which a click does too."""
    return button(Text.assemble((key_of(name, widget), "strong"), (f" {words}", "muted")), name)

"""The home screen's keys, as the user has mapped them."""

from __future__ import annotations

from collections.abc import Sequence

from pairlab_tui.keys import purpose
from pairlab_tui.screens.home.tab import HomeTab
from pairlab_tui.screens.key_sheet import key_help
from pairlab_tui.screens.overlay import Overlay

_EVERYWHERE = {
    "next_pane": "next tab",
    "up": "move up",
    "down": "move down",
    "details": "choose, or open the session",
    "back": "go back, cancel, or clear the filter",
    "theme": "light or dark",
    "leave": "quit",
}


def home_help(tabs: Sequence[HomeTab]) -> Overlay:
    """The keys of the tab in view come first."""
    listed = sorted(tabs, key=lambda tab: not tab.display)
    groups = [(tab.TITLE, {name: purpose(name) for name in tab.KEYS}) for tab in listed]
    groups.insert(1, ("Everywhere", _EVERYWHERE))
    return key_help(dict(groups))

"""The home screen: start a run, or open a saved session."""

from pairlab_tui.screens.home.screen import HomeScreen
from pairlab_tui.screens.home.tab import Memory

__all__ = ["HomeScreen", "Memory"]

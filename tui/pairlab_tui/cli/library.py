"""The old name of sessions.py."""

from pairlab_tui.cli.output import has_terminal
from pairlab_tui.cli.sessions import sessions

__all__ = ["has_terminal", "sessions"]

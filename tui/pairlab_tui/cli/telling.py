"""The old name of session_text.py."""

from pairlab_tui.cli.session_text import narrate

__all__ = ["narrate"]

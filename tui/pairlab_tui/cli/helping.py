"""The old name of help.py."""

from pairlab_tui.cli.commands import HEADINGS as COMMAND_HEADINGS

__all__ = ["COMMAND_HEADINGS"]

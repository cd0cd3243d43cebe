"""Gives a command's sections to whoever asked: as JSON, on a screen, or printed."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from pairlab.reports.document import Document, Note, Section
from pairlab_tui.cli.loop import run_until_signalled
from pairlab_tui.cli.output import has_terminal, say, say_json
from pairlab_tui.cli.report import NARROWEST, WIDEST


def present(title: str, sections: Sequence[Section], data: object, *, headless: bool, as_json: bool) -> None:
    if as_json:
        say_json(data)
    elif headless or not has_terminal():
        print_sections(title, sections)
    else:
        from pairlab_tui.cli.running import screen_config
        from pairlab_tui.cli.screening import show_screen
        from pairlab_tui.screens.report.screen import Page, SectionScreen

        run_until_signalled(show_screen(SectionScreen(title, lambda: Page(sections)), screen_config()))
        say_findings(sections)


def print_sections(title: str, sections: Sequence[Section]) -> None:
    from pairlab_tui.reports.printing import print_report

    print_report(Document(title, sections), max(NARROWEST, min(WIDEST, shutil.get_terminal_size().columns)))


def say_findings(sections: Sequence[Section]) -> None:
    """What stays in the terminal once a screen has closed. A finding never goes without its warnings."""
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Note) and block.tone != "plain":
            say(block.text)

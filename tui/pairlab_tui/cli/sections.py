"""Shows a report's sections: as JSON, on a screen, or printed."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from pairlab.reports.document import Document, Note, Section
from pairlab_tui.cli.output import has_terminal, say, say_json
from pairlab_tui.cli.screen import screen_config, show_screen
from pairlab_tui.cli.signals import run_until_signalled

NARROWEST, WIDEST = 50, 120


def present(title: str, sections: Sequence[Section], data: object, *, headless: bool, as_json: bool) -> None:
    if as_json:
        say_json(data)
    elif headless or not has_terminal():
        print_sections(title, sections)
    else:
        from pairlab_tui.screens.report.screen import Page, SectionScreen

        run_until_signalled(show_screen(SectionScreen(title, lambda: Page(sections)), screen_config()))
        say_findings(sections)


def print_sections(title: str, sections: Sequence[Section]) -> None:
    print_document(Document(title, sections))


def print_document(document: Document) -> None:
    from pairlab_tui.reports.printing import print_report

    print_report(document, max(NARROWEST, min(WIDEST, shutil.get_terminal_size().columns)))


def say_findings(sections: Sequence[Section]) -> None:
    """Print the findings and their warnings, to stay in the terminal after the screen has closed."""
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Note) and block.tone != "plain":
            say(block.text)

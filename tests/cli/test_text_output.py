"""The text table and the progress bar."""

import errno
import io
import sys

import pytest

from pairlab_tui.cli.progress_bar import ProgressBar
from pairlab_tui.cli.text_table import table


def test_columns_line_up_by_their_width_on_screen():
    rows = [("", "alone", "merged"), ("日本語", "", "✓"), ("a", "✗ failed", "")]
    assert table(rows) == [
        "           alone      merged",
        "  日本語              ✓",
        "  a        ✗ failed",
    ]


def test_figures_are_right_aligned():
    rows = [("condition", "n", "cost"), ("solo", 1200, "$0.50"), ("pair", 8, "$1,234.00")]
    assert table(rows, figures=True) == [
        "  condition     n       cost",
        "  solo       1200      $0.50",
        "  pair          8  $1,234.00",
    ]


@pytest.mark.parametrize("figures", [False, True])
def test_a_cell_is_never_cut_styled_or_read_as_markup(figures, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    cells = ["[bold]x[/] :smile:", "long name " * 50 + "end", "[/oops]"]
    [first, second] = table([cells, ["\x1b[2J", "two\nlines", ""]], figures=figures)
    assert all(cell in first for cell in cells)
    assert "two lines" in second
    assert "\x1b" not in first + second


class Terminal(io.StringIO):
    is_gone = False

    def isatty(self):
        return True

    def write(self, text):
        if self.is_gone:
            raise OSError(errno.EIO, "Input/output error")
        return super().write(text)


def use_terminal(monkeypatch):
    terminal = Terminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    return terminal


def test_the_bar_shows_every_figure_in_a_narrow_terminal_and_erases_itself(monkeypatch):
    terminal, bar = use_terminal(monkeypatch), ProgressBar()
    text = "3/12 done, [red] 2 running, 4m 10s left, $1,234.50 of $2,000.00 spent"
    bar.draw(3, 12, text)
    assert all(word in terminal.getvalue() for word in ("━", *text.split()))
    bar.close()
    assert terminal.getvalue().endswith("\x1b[2K")
    assert "\x1b[?25h" in terminal.getvalue()


def test_the_bar_outlives_its_terminal(monkeypatch):
    terminal, bar = use_terminal(monkeypatch), ProgressBar()
    bar.draw(1, 3, "first")
    terminal.is_gone = True
    bar.draw(2, 3, "second")
    bar.draw(2, 3, "second")
    bar.close()
    terminal.is_gone = False
    bar.draw(3, 3, "third")
    bar.close()
    assert "third" in terminal.getvalue()

"""A progress bar on stderr, for a terminal."""

from __future__ import annotations

import contextlib

from rich import progress_bar
from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from pairlab.text.clean import clean

WIDEST_BAR = 30


class ProgressBar:
    """Write errors are ignored, so that a run goes on after its terminal has closed."""

    def __init__(self) -> None:
        self._live: Live | None = None

    def draw(self, done: int, total: int, text: str) -> None:
        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
        width = min(WIDEST_BAR, self._live.console.width // 7)
        row = Table.grid(Column(width=width), Column(overflow="fold"), padding=(0, 1, 0, 0))
        row.add_row(progress_bar.ProgressBar(max(total, 1), done, width), Text(clean(text)))
        try:
            self._live.start()
            self._live.update(row, refresh=True)
        except OSError:
            self.close()

    def close(self) -> None:
        """Erase the bar, so that other text can be printed. The next `draw` brings it back."""
        live, self._live = self._live, None
        if live:
            with contextlib.suppress(OSError):
                live.stop()

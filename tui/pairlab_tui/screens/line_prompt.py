"""A line to type in at the foot of a screen, which stays open until its answer is taken."""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from pairlab.errors import PairlabError
from pairlab.text.clean import clean_line, squeeze
from pairlab_tui.keys import bindings

LONGEST_ANSWER = 100_000


class LinePrompt(ModalScreen[None]):
    """`accept` raises a PairlabError to refuse an answer, and what was typed is then kept."""

    DEFAULT_CSS = """
    LinePrompt { background: transparent; }
    LinePrompt > Vertical { dock: bottom; height: auto; background: $panel; }
    LinePrompt Horizontal { height: 1; }
    LinePrompt #label { width: auto; padding: 0 1; background: $primary; color: $background; }
    LinePrompt Input, LinePrompt Input:focus { width: 1fr; padding: 0 1 !important; background: $panel; }
    LinePrompt #problem { padding: 0 1; color: $error; display: none; }
    """
    BINDINGS = bindings("back")

    def __init__(self, label: str, example: str, accept: Callable[[str], None], value: str = "") -> None:
        super().__init__()
        self._label, self._accept = label, accept
        self._problem = Static(id="problem")
        value = clean_line(value, LONGEST_ANSWER)
        self._input = Input(value, example, compact=True, select_on_focus=False, max_length=LONGEST_ANSWER)

    def compose(self) -> ComposeResult:
        yield Vertical(self._problem, Horizontal(Static(Text(self._label), id="label"), self._input))

    def on_mount(self) -> None:
        self.set_focus(self._input)

    def on_input_submitted(self, message: Input.Submitted) -> None:
        if not self.is_active:
            return
        try:
            self._accept(message.value)
        except PairlabError as error:
            self._problem.update(Text(squeeze(str(error), 600)))
            self._problem.display = True
        else:
            self.dismiss()

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

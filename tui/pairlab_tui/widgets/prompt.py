"""Asks for one line of text, and stays open with the cause when the answer is refused."""

from __future__ import annotations

import glob
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import Suggester
from textual.widgets import Input, Label

from pairlab.errors import PairlabError
from pairlab.text.clean import clean_line, squeeze
from pairlab_tui.keys import bindings
from pairlab_tui.themes import stylesheet

LONGEST_ANSWER = 100_000


@dataclass(frozen=True)
class PromptRequest:
    title: str
    advice: str
    accept: Callable[[str], object]
    """Raises a PairlabError to refuse an answer."""
    value: str = ""
    is_live: bool = False
    """Whether the answer is tried at every key. Cancelling then puts `value` back."""
    is_folder: bool = False
    keeps_spaces: bool = False
    """Whether spaces at either end are part of the answer."""


class _Folders(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        parent, slash, start = value.rpartition("/")
        try:
            found = sorted(Path(parent + slash).expanduser().glob(f"{glob.escape(start)}*/"))
        except (OSError, RuntimeError, ValueError):
            return None
        names = [path.name for path in found if path.name.isprintable()]
        return f"{parent}{slash}{names[0]}/" if start and names else None


class LineInput(Input):
    """Refuses control characters, which a plain Input would pass from a paste straight to the terminal."""

    def __init__(self, placeholder: str = "") -> None:
        super().__init__(
            placeholder=placeholder,
            compact=True,
            restrict=r"[^\x00-\x08\x0a-\x1f\x7f-\x9f]*",
            select_on_focus=False,
        )


class _PromptInput(LineInput):
    # At the end of the line, this takes the suggestion.
    BINDINGS = [Binding("tab", "cursor_right")]


class Prompt(VerticalGroup):
    """A box within a screen, hidden until it is opened. The screen calls `submit` or `cancel`."""

    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__()
        self.request: PromptRequest | None = None
        self.field = _PromptInput()
        self.field.max_length = LONGEST_ANSWER
        self._title, self._advice = Label(classes="title"), Label(classes="advice")

    def compose(self) -> ComposeResult:
        row = HorizontalGroup(self._title, self.field)
        # On the screen's last row, a refusal goes above, so that the text does not move.
        yield from (self._advice, row) if self.has_class("-one-row") else (row, self._advice)

    def open(self, request: PromptRequest) -> None:
        self.request, self.border_title, self.display = request, Content(request.title), True
        self._title.update(Content(request.title))
        self.field.suggester = _Folders(use_cache=False, case_sensitive=True) if request.is_folder else None
        self.field.value = clean_line(request.value, LONGEST_ANSWER)
        self.field.cursor_position = len(self.field.value)
        self._advise(request.advice)

    def submit(self) -> None:
        if self.request and (cause := self._try(self.request)):
            self._advise(f"✗ {cause}", is_refusal=True)
        else:
            self.close()

    def cancel(self) -> None:
        if self.request and self.request.is_live:
            self.request.accept(self.request.value)
        self.close()

    def close(self) -> None:
        self.request, self.display = None, False

    def on_input_changed(self) -> None:
        # A term that is half typed is no mistake yet, so only Enter shows a refusal.
        if self.request and self.request.is_live:
            self._try(self.request)
        if self.request and self.field.value != self._advised_on:
            self._advise(self.request.advice)

    def _try(self, request: PromptRequest) -> str:
        try:
            request.accept(self.field.value if request.keeps_spaces else self.field.value.strip())
        except PairlabError as error:
            return str(error)
        return ""

    def _advise(self, text: str, *, is_refusal: bool = False) -> None:
        self._advised_on = self.field.value
        self._advice.update(Content(squeeze(text, 600)))
        self._advice.set_class(is_refusal, "-refused")


class PromptScreen(ModalScreen[None]):
    """A prompt on the last row of the screen beneath, with the advice as its placeholder."""

    DEFAULT_CSS = "PromptScreen { background: transparent; }"
    BINDINGS = bindings("back")

    def __init__(self, request: PromptRequest) -> None:
        super().__init__()
        self._request, self._prompt = request, Prompt()
        self._prompt.add_class("-one-row")
        self._prompt.field.placeholder = request.advice

    def compose(self) -> ComposeResult:
        yield self._prompt

    def on_mount(self) -> None:
        self._prompt.open(self._request)
        self.set_focus(self._prompt.field)

    def on_input_submitted(self) -> None:
        if self.is_active:
            self._prompt.submit()
            if self._prompt.request is None:
                self.dismiss()

    def action_back(self) -> None:
        if self.is_active:
            self._prompt.cancel()
            self.dismiss()

"""Asks for one line of text, and stays open with the cause when the answer will not do."""

from __future__ import annotations

import glob
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.suggester import Suggester
from textual.widgets import Input, Label

from pairlab.errors import PairlabError
from pairlab.text.clean import clean_line, squeeze


@dataclass(frozen=True)
class Ask:
    title: str
    advice: str
    accept: Callable[[str], object]
    """Raises a PairlabError for an answer that will not do."""
    value: str = ""
    is_live: bool = False
    """Whether the answer is tried at every key. Cancelling then puts `value` back."""
    is_folder: bool = False


class _Folders(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        parent, slash, start = value.rpartition("/")
        try:
            found = sorted(Path(parent + slash).expanduser().glob(f"{glob.escape(start)}*/"))
        except (OSError, RuntimeError, ValueError):
            return None
        names = [path.name for path in found if path.name.isprintable()]
        return f"{parent}{slash}{names[0]}/" if start and names else None


class _Field(Input):
    # At the end of the line, this takes the suggestion.
    BINDINGS = [Binding("tab", "cursor_right")]


class Prompt(VerticalGroup):
    DEFAULT_CSS = """
    Prompt {
        display: none;
        border: round $primary;
        border-title-style: bold;
        padding: 0 1;
        Input, Input:focus { background: $panel; background-tint: 0%; }
        Label { width: 1fr; max-height: 4; color: $text-muted; }
        Label.-refused { color: $error; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.ask: Ask | None = None
        # An Input would pass a pasted control straight to the terminal.
        self.field = _Field(compact=True, restrict=r"[^\x00-\x1f\x7f-\x9f]*", select_on_focus=False)
        self._advice = Label()

    def compose(self) -> ComposeResult:
        yield from (self.field, self._advice)

    def open(self, ask: Ask) -> None:
        self.ask, self.border_title, self.display = ask, Content(ask.title), True
        self.field.suggester = _Folders(use_cache=False, case_sensitive=True) if ask.is_folder else None
        self.field.value = clean_line(ask.value)
        self.field.cursor_position = len(self.field.value)
        self._advise(ask.advice)

    def submit(self) -> None:
        if self.ask and (cause := self._try(self.ask)):
            self._advise(f"✗ {cause}", is_refusal=True)
        else:
            self.close()

    def cancel(self) -> None:
        if self.ask and self.ask.is_live:
            self.ask.accept(self.ask.value)
        self.close()

    def close(self) -> None:
        self.ask, self.display = None, False

    def on_input_changed(self) -> None:
        # A term that is half typed is no mistake yet, so only Enter shows a refusal.
        if self.ask and self.ask.is_live:
            self._try(self.ask)
        if self.ask and self.field.value != self._advised_on:
            self._advise(self.ask.advice)

    def _try(self, ask: Ask) -> str:
        try:
            ask.accept(self.field.value.strip())
        except PairlabError as error:
            return str(error)
        return ""

    def _advise(self, text: str, *, is_refusal: bool = False) -> None:
        self._advised_on = self.field.value
        self._advice.update(Content(squeeze(text, 600)))
        self._advice.set_class(is_refusal, "-refused")

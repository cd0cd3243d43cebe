"""The find bar, and the pane that holds it beneath an editor."""

from __future__ import annotations

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalGroup
from textual.content import Content
from textual.widgets import Input, Label

from pairlab.text.clean import clean
from pairlab.text.wording import count
from pairlab_tui.keys import (
    FIELD_ACTIONS,
    FIND_AGAIN_ACTIONS,
    OPEN_FIND_ACTIONS,
    SWITCH_ACTIONS,
    bindings,
    key_label,
    keymap_of,
)
from pairlab_tui.textual_internals import caught_up, run_own_binding
from pairlab_tui.themes import stylesheet
from pairlab_tui.widgets.editor.search import BufferSearch
from pairlab_tui.widgets.editor.widget import CodeEditor
from pairlab_tui.widgets.prompt import LineInput


class _Field(LineInput):
    BINDINGS = bindings(*FIELD_ACTIONS)

    async def on_key(self, event: events.Key) -> None:
        await run_own_binding(self, event)

    def action_perform(self, name: str) -> None:
        self.query_ancestor(FindBar).perform(name)


class _Hint(Label):
    """A key and what it does, which a click does too."""

    ALLOW_SELECT = False

    def __init__(self, action: str, words: str) -> None:
        super().__init__()
        self._action, self._words = action, words

    def on_mount(self) -> None:
        label = key_label(self._action, keymap_of(self))
        self.update(Content.assemble((label, "bold $foreground"), f" {self._words}"))

    def on_click(self) -> None:
        bar = self.query_ancestor(FindBar)
        if self.parent is bar.replacement.parent:
            self.screen.set_focus(bar.replacement)
        bar.perform(self._action)


class FindBar(VerticalGroup):
    DEFAULT_CSS = stylesheet(__file__)
    # Focus has to move before the next key is routed, which only a priority binding ensures.
    BINDINGS = bindings(*SWITCH_ACTIONS)

    def __init__(self, editor: CodeEditor) -> None:
        super().__init__()
        self.editor = editor
        self.needle, self.replacement = _Field(), _Field()
        self._count, self._outcome = Label(classes="count"), Label(classes="count")
        self._title = Label("Find", classes="name")
        self._whole_word = False
        self._replace_row = Horizontal()
        self._replace_row.display = False
        self._search = BufferSearch(editor.buffer, "")
        self._origin = editor.buffer.cursor

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield from (self._title, self.needle, self._count)
            with Horizontal(classes="hints"):
                yield _Hint("editor_find_down", "next")
                yield _Hint("editor_find_up", "prev")
                yield _Hint("editor_find_switch", "replace")
                yield _Hint("editor_find_close", "close")
        with self._replace_row:
            yield from (Label("Replace", classes="name"), self.replacement, self._outcome)
            with Horizontal(classes="hints"):
                yield _Hint("editor_find_accept", "one")
                yield _Hint("editor_replace_all", "all")
                yield _Hint("editor_find_word", "whole word")

    def open(self, *, replacing: bool = False) -> None:
        """Start from the selection if it is within a line, and otherwise from the last search."""
        seed = self.editor.buffer.selected_text
        is_new = self._search.current is None
        if seed and is_new and "\n" not in seed and clean(seed) == seed:
            self.needle.value = seed
        self.display = True
        self._replace_row.display = replacing
        self._origin = self.editor.buffer.selection[0]
        self._start_search()
        self._focus(self.needle)
        self.editor.redraw()
        self.show_count()

    def close(self) -> None:
        self.screen.set_focus(self.editor)
        self.display = False
        self.editor.search = None
        self.editor.redraw()

    def show_count(self) -> None:
        if not self.display:
            return
        total, current = len(self._search.matches), self._search.current
        if current is not None:
            words = f"{current + 1} of {total}"
        else:
            words = count(total, "match", "matches") if total else "no matches"
        self._count.update(words if self._search.needle else "", layout=False)
        self._count.set_class(not total, "-none")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._follow_needle()

    async def action_perform(self, name: str) -> None:
        await caught_up(self.screen.focused)
        self.perform(name)

    def perform(self, name: str) -> None:
        self._follow_needle()
        is_replacing = self.screen.focused is self.replacement
        self._outcome.update("", layout=False)
        match name.removeprefix("editor_"):
            case "find" | "replace" as command:
                self.open(replacing=command == "replace")
            case "find_close":
                self.close()
            case "find_switch":
                self._replace_row.display = True
                self._focus(self.needle if is_replacing else self.replacement)
            case "find_word":
                self._whole_word = not self._whole_word
                self._follow_needle()
            case "find_undo":
                self.editor.action_perform("editor_undo")
            case "find_accept" if not is_replacing:
                self._act("find_next")
            case command:
                self._act(command)

    def _act(self, command: str) -> None:
        search = self._search
        if not search.needle:
            self.open()
            return
        with self.editor.acting(centre=True):
            if command in ("find_next", "find_down"):
                search.select_next()
            elif command in ("find_previous", "find_up"):
                search.select_previous()
            elif command == "find_accept":
                search.replace_one(self.replacement.value)
            elif self._replace_row.display:
                total = len(search.matches)
                search.replace_all(self.replacement.value)
                self._outcome.update(f"{total} replaced", layout=False)
        self._origin = self.editor.buffer.selection[0]
        self.show_count()

    def _follow_needle(self) -> None:
        if (self.needle.value, self._whole_word) != (self._search.needle, self._search.whole_word):
            self._start_search()
            with self.editor.acting(centre=True):
                self.editor.buffer.select(self._origin)
                self._search.select_from(self._origin)
            self.show_count()

    def _start_search(self) -> None:
        self._search = BufferSearch(self.editor.buffer, self.needle.value, whole_word=self._whole_word)
        self.editor.search = self._search if self.display else None
        self._title.update("Word" if self._whole_word else "Find", layout=False)

    def _focus(self, field: _Field) -> None:
        self.screen.set_focus(field)
        field.select_all()


class EditorPane(Vertical):
    """An editor with its find bar. `perform` runs any of `PALETTE_ACTIONS` by name."""

    BINDINGS = bindings(*OPEN_FIND_ACTIONS, *FIND_AGAIN_ACTIONS)

    def __init__(self, editor: CodeEditor, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.editor = editor
        self.find_bar = FindBar(editor)

    def compose(self) -> ComposeResult:
        yield from (self.editor, self.find_bar)

    def perform(self, name: str) -> None:
        if name.startswith(("editor_find", "editor_replace")):
            self.find_bar.perform(name)
        else:
            self.editor.action_perform(name)

    async def action_perform(self, name: str) -> None:
        await self.find_bar.action_perform(name)

    def on_code_editor_moved(self) -> None:
        self.find_bar.show_count()

"""Joins the parts of the play screen, and says what each action does."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial

from pairlab.session.commands import Ready
from pairlab_tui.screens.overlay import PlayOverlay
from pairlab_tui.screens.play import menus
from pairlab_tui.screens.play.chat import PlayChatPane
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.end_actions import EndActions
from pairlab_tui.screens.play.external_tools import ExternalTools
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.go_to import GoTo
from pairlab_tui.screens.play.layout import PlayLayout
from pairlab_tui.screens.play.navigation import Navigation
from pairlab_tui.screens.play.presence import Presence
from pairlab_tui.screens.play.read_only_panes import ChangesPane, Cover, PlaySpecPane
from pairlab_tui.screens.play.run_tests import RunTests
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.screens.play.shared_diffs import SharedDiffs
from pairlab_tui.screens.play.shell import ShellPane
from pairlab_tui.screens.play.team import TeamPane
from pairlab_tui.screens.play.tool_calls import ToolCalls
from pairlab_tui.screens.play.tree import TreePane
from pairlab_tui.widgets.dialog import Dialog
from pairlab_tui.widgets.picker import Picker, among

MOST_LINES_QUOTED = 40

Part = TreePane | ChangesPane | ShellPane | Cover | PlaySpecPane | TeamPane | PlayChatPane | CodePane

_CHANGING_FILES = ("new", "rename", "delete", "own_editor", "apply_diff")
_JUMPS = ("definition", "go_back", "go_forward")
"""These change only the editor, or else move the focus, which redraws the screen by itself."""


class Controls:
    def __init__(
        self,
        client: SeatClient,
        redraw: Callable[[], None],
        editor: str | None,
        *,
        hosted: bool,
        remote: bool,
    ) -> None:
        self._client, self._redraw = client, redraw
        self.presence = Presence(client)
        self.documents = documents = Documents(client, redraw)
        self.code_pane = code_pane = CodePane(client, documents)
        self.file_actions = file_actions = FileActions(
            client,
            documents,
            code_pane,
            show=self.show,
            go_to_code=lambda: self.pane_layout.go("code"),
            edit_outside=lambda path: self._tools.edit(path),
        )
        self.end_actions = EndActions(
            client,
            documents,
            file_actions,
            show=self.show,
            go_to_chat=self._read_chat,
            leave=client.screen.dismiss,
            hosted=hosted,
        )
        self._go_to = GoTo(client, documents, file_actions, code_pane)
        self.navigation = Navigation(client, documents, file_actions, code_pane, show=self.show)
        self._diffs = SharedDiffs(client, documents, file_actions, self.show)
        self._tools = ExternalTools(
            client,
            self.presence,
            editor,
            show=self.show,
            save=file_actions.save,
            on_return=documents.take_in_outside_changes,
            full_shell=self._full_shell,
            remote=remote,
        )
        self.chat, self.shell = PlayChatPane(client), ShellPane(client, file_actions.save)
        self._calls = ToolCalls(
            client, documents, code_pane, show=self.show, is_chat_shown=self._is_chat_shown
        )
        self.tree = TreePane(client, file_actions.open, self._path_in_view)
        self._diff, self._partner_diff = ChangesPane(client, file_actions.open), ChangesPane(client, None)
        self.panes: dict[str, Part] = {
            "files": self.tree,
            "code": code_pane,
            "diff": self._diff,
            "partner_diff": self._partner_diff,
            "shell": self.shell,
            "cover": Cover(client, self._begin),
            "spec": PlaySpecPane(client),
            "team": TeamPane(client, self._calls),
            "chat": self.chat,
        }
        self.pane_layout = PlayLayout(client, self.panes)
        self._tests = RunTests(client, self.shell, self.pane_layout)

    async def perform(self, name: str) -> None:
        """Call this on the app's own task, which routes no further key until it is done."""
        await self.close_dialog()
        status = self._client.status
        if name in _CHANGING_FILES and status.offers(name) and status.lock:
            self._client.notify(status.lock, "warning")
        elif status.offers(name):
            self.pane_layout.follow_focus()
            outcome = self._handlers().get(name, partial(self._edit, name))()
            if inspect.isawaitable(outcome):
                await outcome
            if name not in _JUMPS:
                self._redraw()

    async def show(self, dialog: Dialog) -> None:
        await self.close_dialog()
        overlay = PlayOverlay(dialog, self.perform)
        await self._client.screen.app.push_screen(overlay)
        overlay.set_focus(dialog)

    async def close_dialog(self) -> None:
        if isinstance(overlay := self._client.screen.app.screen, PlayOverlay):
            await overlay.dialog.finish()

    def _handlers(self) -> dict[str, Callable[[], object]]:
        client, pane_layout, file_actions, navigation = (
            self._client,
            self.pane_layout,
            self.file_actions,
            self.navigation,
        )
        return {
            **{
                name: partial(pane_layout.toggle, name) for name in ("chat", "spec", "code", "files", "shell")
            },
            "team": partial(pane_layout.toggle, "team"),
            "tools": lambda: self.show(Picker("Team tools", among(self._calls.menu()))),
            "diff": self._show_diff,
            "partner_diff": self._show_partner_diff,
            "clashes": self._show_clashes,
            "next_pane": pane_layout.next_pane,
            "zoom": self._zoom,
            "split": self._split,
            "other_side": self._other_side,
            "widen": self._widen,
            "theme": partial(client.screen.app.run_action, "switch_theme"),
            "open": lambda: self.show(self._go_to.by_name(list(self.tree.changes))),
            "search": self._search,
            "definition": partial(self._with_a_document, navigation.definition),
            "references": partial(self._with_a_document, navigation.references),
            "outline": partial(self._with_a_document, navigation.outline),
            "go_back": partial(file_actions.retrace, -1),
            "go_forward": partial(file_actions.retrace, 1),
            "line": self._go_to_line,
            "jump": self._jump,
            "save": file_actions.save,
            "new": lambda: file_actions.new(self._path_in_hand()),
            "rename": partial(self._with_a_path, file_actions.rename),
            "delete": partial(self._with_a_path, file_actions.delete),
            "next_tab": partial(file_actions.next_tab, 1),
            "previous_tab": partial(file_actions.next_tab, -1),
            "close_tab": file_actions.close_tab,
            "test": self._tests.run_all,
            "test_here": partial(self._with_a_document, self._tests.run_at_cursor),
            "test_failed": self._tests.run_failed,
            "quote": self._quote,
            "send_diff": self._send_diff,
            "apply_diff": self._diffs.preview,
            "copy": lambda: self.show(menus.clippings(client, self.shell.output)),
            "own_editor": self._own_editor,
            "terminal": self._full_shell,
            "workspace": self._tools.workspace,
            "submit": self.end_actions.submit,
            "hand_back": self.end_actions.hand_back,
            "watch": self.end_actions.leave,
            "pause": self.end_actions.pause,
            "menu": self.end_actions.menu,
            "palette": lambda: self.show(menus.palette(client, self.perform, self._calls.menu())),
            "help": lambda: self.show(menus.help_sheet(client)),
            "go": lambda: self.show(menus.letters(client, self.perform)),
        }

    async def _begin(self) -> None:
        await self._client.request(Ready(), "Could not start")

    async def _go(self, pane: str) -> None:
        self.pane_layout.go(pane)

    async def _read_chat(self) -> None:
        self.pane_layout.go("chat")
        self.chat.scroll_to_unseen()

    def _is_chat_shown(self) -> bool:
        return "chat" in self.pane_layout.shown

    def _document(self) -> Document | None:
        if self.code_pane.current is None:
            self._client.notify("Open a file first.")
        return self.code_pane.current

    def _path_in_hand(self) -> str | None:
        if self.pane_layout.current == "files":
            return self.tree.selected_file
        return self._path_in_view()

    def _path_in_view(self) -> str | None:
        return self.code_pane.current.path if self.code_pane.current else None

    async def _with_a_path(self, run: Callable[[str], Awaitable[None]]) -> None:
        if path := self._path_in_hand():
            await run(path)
        else:
            self._client.notify("Go to a file first, in the editor or the tree.")

    async def _with_a_document(self, run: Callable[[Document], Awaitable[None]]) -> None:
        if document := self._document():
            await run(document)

    def _edit(self, name: str) -> None:
        if document := self._document():
            self.pane_layout.go("code")
            document.pane.perform(name)

    def _zoom(self) -> None:
        self.pane_layout.is_zoomed = self.pane_layout.is_roomy

    async def _split(self) -> None:
        """With only one file open, it asks for the second."""
        self.code_pane.is_split = not self.code_pane.beside
        self.code_pane.update()
        self.pane_layout.go("code")
        if self.code_pane.is_split and not self.code_pane.beside:
            await self.show(self._go_to.by_name(list(self.tree.changes), is_for_a_split=True))

    async def _other_side(self) -> None:
        if self.code_pane.beside:
            self.file_actions.turn_to(self.code_pane.beside)
        else:
            await self._split()

    def _widen(self) -> None:
        """On a small screen the chat already has the whole width."""
        if self.pane_layout.is_roomy:
            self.pane_layout.has_wide_chat = not self.pane_layout.has_wide_chat
        else:
            self.pane_layout.toggle("chat")

    async def _full_shell(self, command: str | None = None) -> None:
        self.pane_layout.fill_with("shell")
        if command:
            self.shell.run_worker(self.shell.run_at_full_size(command))

    async def _show_diff(self) -> None:
        self.pane_layout.toggle("diff")
        if self._client.status.mode == "working":
            await self.documents.save()

    def _show_partner_diff(self) -> None:
        """Its key leads through each teammate's diff, and then back."""
        names = [seat.name for seat in self._client.status.partners]
        position = (
            names.index(self._partner_diff.owner) + 1 if self.pane_layout.current == "partner_diff" else 0
        )
        if position < len(names):
            self._partner_diff.turn_to(names[position])
        if position in (0, len(names)):
            self.pane_layout.toggle("partner_diff")

    def _show_clashes(self) -> None:
        forecast = self._client.status.state.forecast
        if forecast and forecast.clashes:
            self.pane_layout.go("diff")
            self._diff.go_to_clash()
        else:
            self._client.notify("Nothing clashes now.")

    async def _search(self) -> None:
        await self.documents.save()
        await self._client.sync()
        await self.show(self._go_to.by_text())

    async def _go_to_line(self) -> None:
        if document := self._document():
            await self.show(self._go_to.by_number(document.path, len(document.editor.buffer.lines)))

    async def _jump(self) -> None:
        await self.show(await self._go_to.by_quotation(self.shell.output))

    def _quote(self) -> None:
        if document := self._document():
            editor = document.editor
            first, last = editor.selected_lines
            place = f"{document.path}:{first}" + (f"-{last}" if last > first else "")
            self.chat.quote(place, editor.selected_text if last - first < MOST_LINES_QUOTED else "")
            self.pane_layout.go("chat")

    async def _send_diff(self) -> None:
        document = None if self.pane_layout.current == "diff" else self.code_pane.current
        if text := await self._diffs.own(document):
            self.chat.add_block(text)
            self.pane_layout.go("chat")

    async def _own_editor(self) -> None:
        path, document = self._path_in_hand() or ".", self.code_pane.current
        await self._tools.edit(
            path, document.editor.cursor_line if document and document.path == path else None
        )

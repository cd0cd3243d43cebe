"""Joins the parts of the play screen, and says what each action does."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial

from pairlab.session.commands import Ready
from pairlab_tui.screens.overlay import PlayOverlay
from pairlab_tui.screens.play import guides
from pairlab_tui.screens.play.calls import Calls
from pairlab_tui.screens.play.chat import ChatPane
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.end_actions import EndActions
from pairlab_tui.screens.play.external_tools import ExternalTools
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.layout import PlayLayout
from pairlab_tui.screens.play.navigation import Navigation
from pairlab_tui.screens.play.picker import Picker, among
from pairlab_tui.screens.play.presence import Presence
from pairlab_tui.screens.play.read_only_panes import ChangesPane, Cover, SpecPane
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.screens.play.shell import ShellPane
from pairlab_tui.screens.play.team import TeamPane
from pairlab_tui.screens.play.tree import TreePane
from pairlab_tui.screens.play.workbench import Workbench
from pairlab_tui.widgets.dialog import Dialog

MOST_LINES_QUOTED = 40

Part = TreePane | ChangesPane | ShellPane | Cover | SpecPane | TeamPane | ChatPane | Workbench

_CHANGING_FILES = ("new", "rename", "delete", "own_editor")


class Controls:
    def __init__(
        self, post: SeatClient, redraw: Callable[[], None], editor: str | None, *, hosted: bool, remote: bool
    ) -> None:
        self._post, self._redraw = post, redraw
        self.presence = Presence(post)
        self.documents = documents = Documents(post, redraw)
        self.bench = bench = Workbench(post, documents)
        self.filing = filing = FileActions(
            post,
            documents,
            bench,
            show=self.show,
            go_to_code=lambda: self.stage.go("code"),
            edit_outside=lambda path: self._tools.edit(path),
        )
        self.ending = EndActions(
            post,
            documents,
            filing,
            show=self.show,
            go_to_chat=partial(self._go, "chat"),
            leave=post.screen.dismiss,
            hosted=hosted,
        )
        self._finding = Navigation(post, filing, bench)
        self._tools = ExternalTools(
            post,
            self.presence,
            editor,
            show=self.show,
            save=filing.save,
            on_return=documents.take_in_outside_changes,
            remote=remote,
        )
        self.chat, self.shell = ChatPane(post), ShellPane(post, filing.save)
        self._calls = Calls(post, documents, bench, show=self.show, is_chat_shown=self._is_chat_shown)
        self.tree = TreePane(post, filing.open)
        self._diff, self._partner_diff = ChangesPane(post, filing.open), ChangesPane(post, None)
        self.panes: dict[str, Part] = {
            "files": self.tree,
            "code": bench,
            "diff": self._diff,
            "partner_diff": self._partner_diff,
            "shell": self.shell,
            "cover": Cover(post, self._begin),
            "spec": SpecPane(post),
            "team": TeamPane(post, self._calls),
            "chat": self.chat,
        }
        self.stage = PlayLayout(post, self.panes)

    async def perform(self, name: str) -> None:
        """Call this on the app's own task, which routes no further key until it is done."""
        await self.close_dialog()
        outlook = self._post.outlook
        if name in _CHANGING_FILES and outlook.offers(name) and outlook.lock:
            self._post.tell(outlook.lock, "warning")
        elif outlook.offers(name):
            self.stage.follow_focus()
            outcome = self._handlers().get(name, partial(self._edit, name))()
            if inspect.isawaitable(outcome):
                await outcome
            self._redraw()

    async def show(self, dialog: Dialog) -> None:
        await self.close_dialog()
        overlay = PlayOverlay(dialog, self.perform)
        await self._post.screen.app.push_screen(overlay)
        overlay.set_focus(dialog)

    async def close_dialog(self) -> None:
        if isinstance(overlay := self._post.screen.app.screen, PlayOverlay):
            await overlay.dialog.finish()

    def _handlers(self) -> dict[str, Callable[[], object]]:
        post, stage, filing, finding = self._post, self.stage, self.filing, self._finding
        return {
            **{name: partial(stage.toggle, name) for name in ("chat", "spec", "code", "files", "shell")},
            "team": partial(stage.toggle, "team"),
            "tools": lambda: self.show(Picker("Team tools", among(self._calls.menu()))),
            "diff": self._show_diff,
            "partner_diff": self._show_partner_diff,
            "clashes": self._show_clashes,
            "next_pane": stage.next_pane,
            "zoom": self._zoom,
            "theme": partial(post.screen.app.run_action, "switch_theme"),
            "open": lambda: self.show(finding.by_name(list(self.tree.changes))),
            "search": self._search,
            "line": self._go_to_line,
            "jump": self._jump,
            "save": filing.save,
            "new": lambda: filing.new(self._path_in_hand()),
            "rename": partial(self._with_a_path, filing.rename),
            "delete": partial(self._with_a_path, filing.delete),
            "next_tab": partial(filing.next_tab, 1),
            "previous_tab": partial(filing.next_tab, -1),
            "close_tab": filing.close_tab,
            "test": self._test,
            "quote": self._quote,
            "copy": lambda: self.show(guides.clippings(post, self.shell.output)),
            "own_editor": self._own_editor,
            "terminal": self._tools.terminal,
            "workspace": self._tools.workspace,
            "submit": self.ending.submit,
            "pause": self.ending.pause,
            "menu": self.ending.menu,
            "palette": lambda: self.show(guides.palette(post, self.perform, self._calls.menu())),
            "help": lambda: self.show(guides.help_sheet(post)),
            "go": lambda: self.show(guides.letters(post, self.perform)),
        }

    async def _begin(self) -> None:
        await self._post.ask(Ready(), "Could not start")

    async def _go(self, pane: str) -> None:
        self.stage.go(pane)

    def _is_chat_shown(self) -> bool:
        return "chat" in self.stage.shown

    def _document(self) -> Document | None:
        if self.bench.current is None:
            self._post.tell("Open a file first.")
        return self.bench.current

    def _path_in_hand(self) -> str | None:
        if self.stage.current == "files":
            return self.tree.selected_file
        return self.bench.current.path if self.bench.current else None

    async def _with_a_path(self, run: Callable[[str], Awaitable[None]]) -> None:
        if path := self._path_in_hand():
            await run(path)
        else:
            self._post.tell("Go to a file first, in the editor or the tree.")

    def _edit(self, name: str) -> None:
        if document := self._document():
            self.stage.go("code")
            document.pane.perform(name)

    def _zoom(self) -> None:
        self.stage.is_zoomed = self.stage.is_roomy

    async def _show_diff(self) -> None:
        self.stage.toggle("diff")
        if self._post.outlook.mode == "working":
            await self.documents.save()

    def _show_partner_diff(self) -> None:
        """Its key leads through each teammate's diff, and then back."""
        names = [seat.name for seat in self._post.outlook.partners]
        position = names.index(self._partner_diff.owner) + 1 if self.stage.current == "partner_diff" else 0
        if position < len(names):
            self._partner_diff.turn_to(names[position])
        if position in (0, len(names)):
            self.stage.toggle("partner_diff")

    def _show_clashes(self) -> None:
        forecast = self._post.outlook.state.forecast
        if forecast and forecast.clashes:
            self.stage.go("diff")
            self._diff.go_to_clash()
        else:
            self._post.tell("Nothing clashes now.")

    async def _search(self) -> None:
        await self.documents.save()
        await self._post.hear_of_it()
        await self.show(self._finding.by_text())

    async def _go_to_line(self) -> None:
        if document := self._document():
            await self.show(self._finding.by_number(document.path, len(document.editor.buffer.lines)))

    async def _jump(self) -> None:
        await self.show(await self._finding.by_quotation(self.shell.output))

    async def _test(self) -> None:
        terms = self._post.outlook.state.terms
        if not (terms and terms.test_command):
            self._post.tell("This task names no test command. Run your own in the shell.", "warning")
        elif await self.shell.run(terms.test_command) and "shell" not in self.stage.shown:
            self.stage.go("shell")

    def _quote(self) -> None:
        if document := self._document():
            editor = document.editor
            first, last = editor.selected_lines
            place = f"{document.path}:{first}" + (f"-{last}" if last > first else "")
            self.chat.quote(place, editor.selected_text if last - first < MOST_LINES_QUOTED else "")
            self.stage.go("chat")

    async def _own_editor(self) -> None:
        path, document = self._path_in_hand() or ".", self.bench.current
        await self._tools.edit(
            path, document.editor.cursor_line if document and document.path == path else None
        )

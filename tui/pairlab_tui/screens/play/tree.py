"""The file tree, with the files that have changed above it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.binding import Binding

from pairlab.text.clean import clean_line
from pairlab_tui.drawing.blocks import Rule, cut, flow, keep_end
from pairlab_tui.screens.play.panes import PlayPane, button, hint
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.textual_internals import run_own_binding
from pairlab_tui.widgets.editor import caught_up

UNFOLDED_UP_TO = 30
_CORNERS = 7
"""The columns of the bottom edge that can hold no words."""

_MARKS = {"added": ("A", "good"), "modified": ("M", "warn"), "deleted": ("D", "bad")}


@dataclass(frozen=True)
class _TreeRow:
    path: str
    depth: int | None
    """None in the list of changes, which shows whole paths."""
    status: str = ""
    arrow: str = ""
    """Only a folder has one."""

    def draw(self, width: int) -> list[Text]:
        mark, tone = _MARKS.get(self.status, (self.arrow or " ", "muted" if self.arrow else ""))
        if self.depth is None:
            return [Text.assemble((f"{mark} ", tone), keep_end(clean_line(self.path), width - 2))]
        name = clean_line(self.path.rpartition("/")[2]) + ("/" if self.arrow else "")
        style = "code.name" if self.arrow else tone
        return [cut(Text.assemble(" " * self.depth, (f"{mark} ", tone), (name, style)), width)]


class TreePane(PlayPane):
    # Opening moves the focus, which has to happen before the next key is routed.
    BINDINGS = [Binding("enter", "enter", priority=True), Binding("left", "fold"), Binding("right", "unfold")]

    def __init__(
        self,
        client: SeatClient,
        open_file: Callable[[str], Awaitable[object]],
        path_in_view: Callable[[], str | None],
    ) -> None:
        super().__init__(client, "Files")
        self.changes: Mapping[str, str] = {}
        self._open_file, self._path_in_view = open_file, path_in_view
        self._followed: str | None = None
        self._paths: Sequence[str] = ()
        self._unfolded: set[str] = set()
        self._rows: list[_TreeRow | Rule] = []
        self._cursor = 0
        self._trees = ("", "")

    @property
    def selected_file(self) -> str | None:
        row = self._row()
        return row.path if row and not row.arrow else None

    def update(self) -> None:
        status = self.client.status
        trees = (status.state.base, status.me.tree)
        if trees != self._trees and status.mode == "working":
            self._trees = trees
            self.run_worker(self._load(*trees), exclusive=True)
        self._follow()

    def on_resize(self) -> None:
        """It may have followed a file while it was hidden."""
        self.viewport.height = max(0, self.size.height - 2)
        if self._rows:
            self._go_to(self._cursor)

    def is_selected(self, index: int) -> bool:
        row = self._row()
        return index == self._cursor and (self.has_focus or (row is not None and row.path == self._followed))

    def footnote(self) -> Text:
        if not self.has_focus:
            return hint("open", "open", self)
        buttons = [button(Text(name, "muted"), name) for name in ("new", "rename", "delete")]
        return flow(buttons, self.size.width - _CORNERS, 1)[0]

    async def on_key(self, event: events.Key) -> None:
        await run_own_binding(self, event)

    async def on_click(self, event: events.Click) -> None:
        index = self.block_under(event)
        if index is not None and isinstance(self._rows[index], _TreeRow) and event.chain == 1:
            self._cursor = index
            self.app.call_later(self._activate)

    async def action_enter(self) -> None:
        await caught_up(self)
        await self._activate()

    def action_move(self, rows: int) -> None:
        places = [index for index, row in enumerate(self._rows) if isinstance(row, _TreeRow)]
        if self._cursor in places:
            self._go_to(places[max(0, min(len(places) - 1, places.index(self._cursor) + rows))])

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.viewport.height)

    def action_top(self) -> None:
        self.action_move(-len(self._rows))

    def action_unfold(self) -> None:
        if (row := self._row()) and row.arrow:
            self._unfolded.add(row.path)
            self._list(row)

    def action_fold(self) -> None:
        if (row := self._row()) and row.depth is not None:
            folder = row.path if row.path in self._unfolded else row.path.rpartition("/")[0]
            self._unfolded.discard(folder)
            self._list(_TreeRow(folder or row.path, 0))
            self._go_to(self._cursor)

    async def _activate(self) -> None:
        row = self._row()
        if row and row.arrow:
            self._unfolded ^= {row.path}
            self._list(row)
        elif row:
            await self._open_file(row.path)

    async def _load(self, base: str, tree: str) -> None:
        paths = await self.client.paths()
        try:
            self.changes = {file.path: file.status for file in await self.client.files.diff(base, tree)}
        except FAILURES as error:
            self.client.notify(str(error), "error", title="Could not list your changes")
        if len(paths) <= UNFOLDED_UP_TO:
            self._unfolded |= _folders(paths) - _folders(self._paths)
        self._paths = sorted(paths, key=_folders_first)
        self._list(self._row())
        self._follow()

    def _follow(self) -> None:
        """Unfold down to the file in the editor, when that is another than before."""
        path, row = self._path_in_view(), self._row()
        if path != self._followed and (path is None or path in self._paths):
            self._followed = path
            if path and not (row and row.path == path):
                self._unfolded |= _folders([path])
                self._list(_TreeRow(path, 0))
                self._go_to(self._cursor)
            self.redraw()

    def _row(self) -> _TreeRow | None:
        row = self._rows[self._cursor] if self._cursor < len(self._rows) else None
        return row if isinstance(row, _TreeRow) else None

    def _go_to(self, index: int) -> None:
        self._cursor = index
        if self.viewport.height:
            self.viewport.reveal(index if index > 1 else 0)
        self.redraw()

    def _list(self, keep: _TreeRow | None) -> None:
        changed = [_TreeRow(path, None, status) for path, status in self.changes.items()]
        above: list[_TreeRow | Rule] = [Rule("changed", style="muted"), *changed, Rule("all", style="muted")]
        self.viewport.blocks = self._rows = [*(above if changed else ()), *self._walk()]
        places = [(index, row) for index, row in enumerate(self._rows) if isinstance(row, _TreeRow)]
        same = [index for index, row in places if keep and row.path == keep.path]
        near = [index for index, _ in places if index <= self._cursor] or [index for index, _ in places[:1]]
        self._cursor = (same or near or [0])[0 if same and keep and keep.depth is None else -1]
        self.redraw()

    def _walk(self) -> Iterator[_TreeRow]:
        listed: set[str] = set()
        for path in self._paths:
            parts = path.split("/")
            for depth in range(len(parts) - 1):
                folder = "/".join(parts[: depth + 1])
                if folder not in listed:
                    listed.add(folder)
                    yield _TreeRow(folder, depth, arrow="▾" if folder in self._unfolded else "▸")
                if folder not in self._unfolded:
                    break
            else:
                yield _TreeRow(path, len(parts) - 1, self.changes.get(path, ""))


def _folders(paths: Sequence[str]) -> set[str]:
    return {path[:index] for path in paths for index, character in enumerate(path) if character == "/"}


def _folders_first(path: str) -> list[tuple[bool, str, str]]:
    *folders, name = path.split("/")
    return [*((False, folder.lower(), folder) for folder in folders), (True, name.lower(), name)]

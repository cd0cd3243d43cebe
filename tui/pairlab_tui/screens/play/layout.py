"""Arranges the panes: side by side where there is room, and otherwise one at a time."""

from __future__ import annotations

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.panes import fits_many_panes
from pairlab_tui.screens.play.seat_client import SeatClient

ROOM_FOR_THE_TREE = 140
ROOM_FOR_SPEC_AND_TEAM = 38
"""In fewer rows than this, the spec and the boards take turns."""

_CENTRE = ("code", "diff", "partner_diff")
_COLUMNS = (("files",), (*_CENTRE, "shell", "cover"), ("spec", "team", "chat"))
_ORDER = ("code", "spec", "chat", "team", "shell", "diff", "partner_diff", "files")


class PlayLayout(Horizontal):
    def __init__(self, client: SeatClient, panes: Mapping[str, Widget]) -> None:
        super().__init__()
        self.current = "cover"
        self.is_zoomed = self._is_zoom_brief = self.has_wide_chat = False
        self.shown: set[str] = set()
        self._client, self._panes = client, panes
        self._previous = self._centre = self._before_cover = "code"
        self._above_chat = "spec"
        self._columns = [
            Vertical(*(panes[name] for name in names), id=f"column-{index}")
            for index, names in enumerate(_COLUMNS)
        ]

    @property
    def is_roomy(self) -> bool:
        return fits_many_panes(self) and not self.is_zoomed

    @property
    def offered(self) -> list[str]:
        return [name for name in _ORDER if self._client.status.offers(name)]

    def compose(self) -> ComposeResult:
        yield from self._columns

    def go(self, name: str) -> None:
        self.follow_focus()
        self._turn_to(name)
        self._lay_out()
        self._focus()

    def fill_with(self, name: str) -> None:
        """Zoom a pane for as long as the person stays in it."""
        self.go(name)
        if self.is_roomy:
            self.is_zoomed = self._is_zoom_brief = True
            self._lay_out()

    def toggle(self, name: str) -> None:
        """A pane's key leads there, and from there back."""
        self.follow_focus()
        self.go(self._previous if name == self.current != "code" and self._previous in self.offered else name)

    def next_pane(self) -> None:
        names = self.offered
        self.go(names[(names.index(self.current) + 1) % len(names)])

    def follow_focus(self) -> None:
        """A click moves the focus by itself."""
        focused = self.screen.focused
        owners = focused.ancestors_with_self if focused else []
        if name := next((name for name in self.shown if self._panes[name] in owners), None):
            self._turn_to(name)

    def update(self) -> None:
        self.follow_focus()
        before, offered = self.current, self.offered
        if not offered and self.current != "cover":
            self._before_cover, self.current = self.current, "cover"
        elif offered and self.current == "cover":
            self.current = self._before_cover
        if offered and self._centre not in offered:
            self._centre = "diff"
        if offered and self.current not in offered:
            self.current = self._centre
        self._lay_out()
        if self.current != before or (self.screen.focused is None and self.app.app_focus):
            self._focus()

    def _lay_out(self) -> None:
        is_roomy = self.is_roomy and self.current != "cover"
        self.shown = {self.current}
        if is_roomy:
            code = self._panes["code"]
            is_crowded = self.has_wide_chat or (isinstance(code, CodePane) and code.beside)
            tree = ["files"] if self.app.size.width >= ROOM_FOR_THE_TREE and not is_crowded else []
            is_tall = self.app.size.height >= ROOM_FOR_SPEC_AND_TEAM
            side = ["spec", "team"] if is_tall else [self._above_chat]
            self.shown |= {self._centre, "shell", "chat", *side * (not self.has_wide_chat), *tree} & set(
                self.offered
            )
        self.set_class(is_roomy, "-roomy")
        self.set_class(self.has_wide_chat, "-wide-chat")
        self.set_class("team" in self.offered, "-team")
        for column, names in zip(self._columns, _COLUMNS, strict=True):
            column.display = not self.shown.isdisjoint(names)
            for name in names:
                self._panes[name].display = name in self.shown
                self._panes[name].set_class(name == self.current, "-current")

    def _turn_to(self, name: str) -> None:
        if name != self.current:
            self._previous, self.current = self.current, name
            if self._is_zoom_brief:
                self.is_zoomed = self._is_zoom_brief = False
        if name in _CENTRE:
            self._centre = name
        if name in ("spec", "team"):
            self._above_chat = name

    def _focus(self) -> None:
        pane = self._panes[self.current]
        self.screen.set_focus(pane.target if isinstance(pane, CodePane) else pane, scroll_visible=False)

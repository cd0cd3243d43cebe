"""Arranges the home screen's tabs, and hands each key to the one in view."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen

from pairlab.config import Config
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import clickable, keep_end, spread
from pairlab_tui.keys import bindings, keymap_of
from pairlab_tui.screens.home.new_run import NewRunTab
from pairlab_tui.screens.home.sessions import SessionsTab
from pairlab_tui.screens.home.tab import HomeTab, Memory, SessionChosen
from pairlab_tui.screens.home.tasks import TasksTab
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.textual_internals import caught_up
from pairlab_tui.themes import stylesheet
from pairlab_tui.widgets.bars import Banner, Hint, KeyBar, beside_the_name
from pairlab_tui.widgets.canvas import FittedBar
from pairlab_tui.widgets.help_sheet import HelpRow, HelpSheet, KeyTable

TABS: tuple[type[HomeTab], ...] = (NewRunTab, SessionsTab, TasksTab)
"""A tab named NAME is reached by the binding `home_NAME`."""

_KEYS = (
    *("up", "down", "page_up", "page_down", "top", "home_bottom", "next_pane", "previous_pane"),
    *("details", "back", "theme", "help", "leave"),
    *(f"home_{tab.NAME}" for tab in TABS),
    *dict.fromkeys(name for tab in TABS for name in tab.KEYS),
)
_HELP: Sequence[HelpRow] = (
    ("next_pane", "next tab"),
    "up",
    "down",
    ("details", "choose, or open the session"),
    ("back", "back, cancel, or clear filter"),
    "theme",
    ("leave", "quit"),
)


BANNER_ROWS = 5


class HomeBar(FittedBar):
    """The tabs, and beneath them whatever has just happened."""

    _tabs: Sequence[tuple[str, str, bool]] = ()
    _note = ""
    _banner = Banner()

    def show(self, tabs: Sequence[tuple[str, str, bool]], note: str, banner: Banner) -> None:
        """Each tab is a name, a title, and whether it is the one in view."""
        self._tabs, self._note, self._banner = tabs, note, banner
        self.refit()

    def rows(self, width: int) -> list[Text]:
        left = beside_the_name()
        for name, title, is_shown in self._tabs:
            label = f" {self.key(f'home_{name}')} {title} "
            tab = Text.assemble((label, "team.chip" if is_shown else "plain"))
            left.append_text(clickable(tab, f"screen.show_tab('{name}')")).append(" ")
        note = Text.assemble((keep_end(squeeze(self._note), width - left.cell_len - 3), "muted"), " ")
        return [spread(left, note, width), *self._banner.rows(width, BANNER_ROWS)]


class HomeScreen(Screen[OpenSession | None], inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    # All are handled as they arrive, so that keys typed ahead keep their order.
    BINDINGS = bindings(*_KEYS, priority=True)

    def __init__(self, memory: Memory, config: Config) -> None:
        super().__init__()
        self.memory = memory
        self.tabs = {tab.NAME: tab(memory, config) for tab in TABS}
        self._bar, self._key_bar = HomeBar(id="home-bar"), KeyBar()

    @property
    def tab(self) -> HomeTab:
        return self.tabs[self.memory.tab]

    def compose(self) -> ComposeResult:
        for tab in self.tabs.values():
            tab.display = tab is self.tab
        yield from (self._bar, *self.tabs.values(), self._key_bar)

    def on_mount(self) -> None:
        self.tab.sync_view()

    def on_home_tab_changed(self) -> None:
        self._follow_tab()
        tabs = [(tab.NAME, tab.TITLE, tab is self.tab) for tab in self.tabs.values()]
        self._bar.show(tabs, self.tab.note, self.memory.banner)
        if self.tab.prompt.request:
            self._key_bar.show([Hint("details", "accept"), Hint("back", "cancel")], [])
        else:
            hints = [*self.tab.hints(), Hint("theme", "theme")]
            self._key_bar.show(hints)

    def on_session_chosen(self, message: SessionChosen) -> None:
        self._close(message.result)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.tab.prompt.request:
            return action in ("details", "back", "leave")
        return action != "on_tab" or hasattr(self.tab, f"action_{parameters[0]}")

    def action_show_tab(self, name: str) -> None:
        self.memory.tab, self.memory.banner = name, Banner()
        for tab in self.tabs.values():
            tab.display = tab is self.tab
        self.tab.sync_view()

    def action_next_pane(self, step: int) -> None:
        names = list(self.tabs)
        self.action_show_tab(names[(names.index(self.memory.tab) + step) % len(names)])

    def action_move(self, rows: int) -> None:
        self.tab.menu.action_move(rows)
        self._moved()

    def action_page(self, pages: int) -> None:
        self.tab.menu.action_page(pages)
        self._moved()

    def action_top(self) -> None:
        self.tab.menu.action_top()
        self._moved()

    def action_bottom(self) -> None:
        self.tab.menu.action_bottom()
        self._moved()

    async def action_details(self) -> None:
        if self.tab.prompt.request:
            await caught_up(self.tab.prompt.field)
            self.tab.prompt.submit()
            self.tab.sync_view()
        else:
            self.action_on_tab("enter")

    async def action_back(self) -> None:
        if self.tab.prompt.request:
            await caught_up(self.tab.prompt.field)
            self.tab.prompt.cancel()
            self.tab.sync_view()
        elif self.memory.banner.tone == "bad" and not self.tab.is_aside:
            self.tab.say(Banner())
        else:
            self.action_on_tab("back")

    def action_on_tab(self, action: str, *arguments: object) -> None:
        self.memory.banner = Banner()
        getattr(self.tab, f"action_{action}")(*arguments)
        self._follow_tab()
        self.tab.sync_view()

    def action_help(self) -> None:
        """The keys of the tab in view come first."""
        others = [(tab.TITLE, tab.KEYS) for tab in self.tabs.values() if tab is not self.tab]
        groups: list[tuple[str, Sequence[HelpRow]]] = [
            (self.tab.TITLE, self.tab.KEYS),
            ("Everywhere", _HELP),
            *others,
        ]
        sections = {title: [KeyTable.of(rows, keymap_of(self))] for title, rows in groups}
        self.app.push_screen(Overlay(HelpSheet(sections)))

    def action_leave(self) -> None:
        self._close(None)

    def _follow_tab(self) -> None:
        if not self.tab.display:
            self.action_show_tab(self.memory.tab)

    def _moved(self) -> None:
        self.tab.moved()
        self.tab.sync_view()

    def _close(self, result: OpenSession | None) -> None:
        # Help may have been opened while the session was being made.
        if isinstance(self.app.screen, Overlay):
            self.app.pop_screen()
        if self.is_active:
            self.dismiss(result)

"""The base of the home screen's tabs, and the state that they keep while another screen is open."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from textual.message import Message
from textual.widget import Widget

from pairlab.catalog.library import Library
from pairlab.catalog.listing import Listing
from pairlab.catalog.query import SortOrder
from pairlab.config import Config
from pairlab.diagnosis.cache import Digests
from pairlab.launch.options import SessionPlan
from pairlab_tui.screens.home.draft import RunDraft
from pairlab_tui.screens.home.matches import Matches
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.widgets.bars import Banner, Hint
from pairlab_tui.widgets.canvas import copy_text
from pairlab_tui.widgets.menu import Menu
from pairlab_tui.widgets.pane_layout import WIDE
from pairlab_tui.widgets.prompt import Prompt


@dataclass
class Memory:
    demo: SessionPlan
    library: Library
    tab: str = "new"
    banner: Banner = field(default_factory=Banner)
    draft: RunDraft | None = None
    repository: Path | None = None
    """The one that pairlab was started in."""
    form_row: str = "start"
    browsed: str | None = None
    """The task under the cursor in the browser."""
    filter: str = ""
    order: SortOrder = field(default_factory=SortOrder)
    listings: dict[str, Listing] = field(default_factory=dict)
    selected: str | None = None
    """The folder of the session that the user picked."""
    marked: str | None = None
    """The folder of the session that is marked for a comparison."""
    matches: Matches = field(default_factory=Matches)
    event: int | None = None
    """That of the match that was last opened."""

    @functools.cached_property
    def digests(self) -> Digests:
        return Digests(self.library.root)


class HomeTab(Widget):
    """A binding named `home_NAME` runs `action_NAME` of the tab in view, if it has one."""

    NAME: ClassVar[str]
    TITLE: ClassVar[str]
    KEYS: ClassVar[tuple[str, ...]]

    class Changed(Message):
        """The bars may have something new to show."""

    def __init__(self, memory: Memory, config: Config) -> None:
        super().__init__()
        self.memory, self.config = memory, config
        self.main, self.side = Menu(id=f"{self.NAME}-main"), Menu(id=f"{self.NAME}-side")
        self.prompt = Prompt()
        self.is_aside = False
        """Whether keys go to the pane at the side, which then fills a narrow screen."""

    @property
    def menu(self) -> Menu:
        return self.side if self.is_aside else self.main

    @property
    def note(self) -> str:
        return ""

    def hints(self) -> list[Hint]:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def moved(self) -> None:
        """The user has moved a cursor."""

    def action_enter(self) -> None:
        raise NotImplementedError

    def action_back(self) -> None:
        self.is_aside = False

    def sync_view(self) -> None:
        """Update the widgets and the focus from the state."""
        self.set_class(self.app.size.width < WIDE, "-narrow")
        self.set_class(self.is_aside, "-aside")
        self.draw()
        if self.display:
            self.screen.set_focus(
                self.prompt.field if self.prompt.request else self.menu, scroll_visible=False
            )
        self.post_message(self.Changed())

    def say(self, banner: Banner) -> None:
        self.memory.banner = banner
        self.post_message(self.Changed())

    def copy(self, text: str) -> None:
        copy_text(self, text)
        self.say(Banner(f"Sent to the terminal's clipboard: {text}"))

    def turn_to(self, name: str) -> None:
        """At once, so that keys typed ahead reach that tab."""
        self.memory.tab = name

    def leave_for(self, result: OpenSession) -> None:
        self.post_message(SessionChosen(result))

    def on_resize(self) -> None:
        self.sync_view()


class SessionChosen(Message):
    def __init__(self, result: OpenSession) -> None:
        super().__init__()
        self.result = result

"""What every tab of the home screen has: a main pane, one beside it, and a line to type in."""

from __future__ import annotations

from typing import ClassVar

from textual.message import Message
from textual.widget import Widget

from pairlab.config import Config
from pairlab_tui.screens.home.bar import Banner
from pairlab_tui.screens.home.memory import Memory
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.menu import Menu
from pairlab_tui.widgets.prompt import Prompt

WIDE = 120


def tab_hint(action: str, words: str) -> Hint:
    return Hint(f"home_{action}", words, f"on_tab('{action}')")


class HomeTab(Widget):
    """A binding named `home_NAME` runs `action_NAME` of the tab in view, if it has one."""

    DEFAULT_CSS = """
    HomeTab {
        height: 1fr;
        Menu { height: 1fr; }
        &.-narrow .side, &.-narrow.-aside .main { display: none; }
        &.-narrow.-aside .side { display: block; width: 1fr; }
    }
    """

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

    def settle(self) -> None:
        """Bring what shows, and the focus, into line with the state."""
        self.set_class(self.app.size.width < WIDE, "-narrow")
        self.set_class(self.is_aside, "-aside")
        self.draw()
        if self.display:
            self.screen.set_focus(self.prompt.field if self.prompt.ask else self.menu, scroll_visible=False)
        self.post_message(self.Changed())

    def say(self, banner: Banner) -> None:
        self.memory.banner = banner
        self.post_message(self.Changed())

    def copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.say(Banner(f"Sent to the terminal's clipboard: {text}"))

    def turn_to(self, name: str) -> None:
        """At once, so that keys typed ahead reach that tab."""
        self.memory.tab = name

    def leave_for(self, errand: OpenSession) -> None:
        self.post_message(Chosen(errand))

    def on_resize(self) -> None:
        self.settle()


class Chosen(Message):
    def __init__(self, errand: OpenSession) -> None:
        super().__init__()
        self.errand = errand

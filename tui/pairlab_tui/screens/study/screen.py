"""The screen that holds a study's pages, and from which each task's play screen opens."""

from __future__ import annotations

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.study.participation import Dismissed, Participation
from pairlab.text.clean import squeeze
from pairlab_tui.keys import spell
from pairlab_tui.screens.study import pages
from pairlab_tui.screens.study.flow import StudyFlow
from pairlab_tui.screens.study.page_view import PageView
from pairlab_tui.themes import stylesheet


class StudyScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
    BINDINGS = [Binding("ctrl+c", "leave", priority=True)]

    def __init__(self, person: Participation, config: Config) -> None:
        super().__init__()
        self._person, self._farewell = person, ""
        self._title = squeeze(person.course().file.title)
        self._keys = Static(id="keys")
        self._page_view = PageView(self._show_keys, config.keys)
        self.guide = StudyFlow(person, self._page_view, config)

    @property
    def farewell(self) -> str:
        """What to print once the screen has closed."""
        return self._farewell or (pages.LEFT if self.guide.has_consented else pages.DECLINED)

    def compose(self) -> ComposeResult:
        code = Static(f"Participant code: {self._person.code}", id="code", markup=False)
        yield Horizontal(Static(Content(self._title), id="title"), code, id="bar")
        yield Vertical(self._page_view, id="frame")
        yield Horizontal(self._keys, Static(_hint(spell("ctrl+q"), "leave for now"), id="leave"), id="foot")

    def on_mount(self) -> None:
        self.run_worker(self._lead())
        self.set_interval(0.5, self._check_welcome)

    def on_key(self, event: events.Key) -> None:
        if self.focused is None or event.key in ("enter", "escape"):
            self._page_view.keys.put_nowait(event)

    def action_leave(self) -> None:
        """Everything is saved as it is given, so there is nothing to ask."""
        self.app.exit()

    async def _lead(self) -> None:
        try:
            self._end(await self.guide.lead())
        except Dismissed as dismissal:
            self._end(str(dismissal))
        except (PairlabError, OSError) as error:
            self._end(pages.fault("" if self._person.remote else str(error)))

    def _check_welcome(self) -> None:
        try:
            self._person.check_welcome()
        except Dismissed as dismissal:
            self._end(str(dismissal))

    def _end(self, farewell: str) -> None:
        self._farewell = self._farewell or farewell
        self.app.exit()

    def _show_keys(self, keys: list[tuple[str, str]]) -> None:
        self._keys.update(Content("   ").join(_hint(key, words) for key, words in keys))


def _hint(key: str, words: str) -> Content:
    return Content.assemble((key, "bold"), (f" {words}", "$text-muted"))

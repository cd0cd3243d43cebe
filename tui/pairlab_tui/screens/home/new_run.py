"""The tab that sets up a run, and makes its session."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.worker import Worker

from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.launch.choices import offered_seats, offered_tasks
from pairlab.launch.options import SessionPlan
from pairlab.launch.sandbox_choice import NoSandbox
from pairlab.launch.start import create_session
from pairlab.record.settings import Spec
from pairlab.seat_kinds import traits_of
from pairlab_tui.drawing.blocks import Prose
from pairlab_tui.drawing.markdown import spec_blocks
from pairlab_tui.screens.home import pages
from pairlab_tui.screens.home.draft import (
    PRACTICE_FEATURES,
    PRACTICE_PARTNER,
    PRACTICE_TASK,
    RunDraft,
    command_line,
)
from pairlab_tui.screens.home.form import LIMITS, RunPreview, Welcome, form_blocks
from pairlab_tui.screens.home.pages import SidePage
from pairlab_tui.screens.home.tab import HomeTab, Memory
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.widgets.bars import Banner, Hint
from pairlab_tui.widgets.menu import Menu
from pairlab_tui.widgets.prompt import PromptRequest

ROOMY_HEIGHT = 38


class NewRunTab(HomeTab):
    NAME, TITLE = "new", "New run"
    KEYS = (
        *("home_demo", "home_practice", "home_pair", "home_start", "home_into", "home_out"),
        *("home_tick", "home_spec", "home_copy"),
    )

    def __init__(self, memory: Memory, config: Config) -> None:
        super().__init__(memory, config)
        self.draft = memory.draft or RunDraft.of(memory.demo.task)
        self._tasks, self._seats = offered_tasks(), offered_seats(config)
        self._run_preview = RunPreview()
        self.main.wraps = self.side.wraps = True
        self._fields: list[str] = []
        self._page = SidePage("")
        self._detour: SidePage | None = None
        """A spec or a question, in the place of the field's own page."""
        self._resume_at: int | None = None
        """Where the cursor was before that page opened, if it was among the choices."""
        self._starting: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield Welcome(self.memory.repository)
        with Horizontal():
            with Vertical(classes="main"):
                yield from (self.main, self._run_preview)
            with Vertical(classes="side"):
                yield from (self.prompt, self.side)

    def hints(self) -> list[Hint]:
        if self._is_starting:
            return [Hint("back", "cancel")]
        start = Hint("home_start", "play" if self.draft.has_person else "watch")
        if not self.is_aside:
            enter = Hint("details", start.words if self.memory.form_row == "start" else "change")
            first = [enter, Hint("up", "edit the run")]
            hints = first if self.memory.form_row == "start" else [enter, start]
            return [
                *hints,
                Hint("home_copy", "copy command"),
                Hint("home_sessions", "sessions"),
            ]
        if self._is_ticking:
            spec = [Hint("home_spec", "read spec")] * (self.memory.form_row == "features")
            return [Hint("home_tick", "tick"), *spec, Hint("back", "done"), start]
        return [*[Hint("details", "choose")] * bool(self._page.effects), Hint("back", "back")]

    def sync_view(self) -> None:
        if self.memory.draft and self.memory.draft is not self.draft:
            # The browser has set up another run.
            self.draft, self._detour, self.is_aside = self.memory.draft, None, False
            self.prompt.close()
        super().sync_view()

    def draw(self) -> None:
        is_roomy = self.app.size.height >= ROOMY_HEIGHT
        self.set_class(is_roomy, "-roomy")
        blocks, places = form_blocks(self.draft, is_roomy=is_roomy)
        self._fields = list(places)
        if self.memory.form_row not in places:
            self.memory.form_row = "task"
        self.main.offer(
            "Set up a run", blocks, list(places.values()), self._fields.index(self.memory.form_row)
        )
        self._page = self._detour or self._field_page()
        self.side.shows_cursor = self.is_aside
        cursor = self.side.cursor if self.is_aside else self._page.current
        self.side.offer(self._page.title, self._page.blocks, list(self._page.effects), cursor)
        self._run_preview.consider(self.draft)

    def moved(self) -> None:
        if not self.is_aside:
            self.memory.form_row = self._fields[self.main.cursor]
            self.side.viewport.held = None

    def on_menu_clicked(self, click: Menu.Clicked) -> None:
        if click.cursor is None or self._is_starting:
            return
        self.prompt.close()
        self.memory.banner = Banner()
        if click.menu is self.main:
            self._detour, self.is_aside = None, False
            self.main.go_to(click.cursor)
            self.moved()
            self.draw()
        else:
            self.is_aside = True
            self.side.go_to(click.cursor)
        self.action_enter()
        self.sync_view()

    def action_enter(self) -> None:
        if not self.is_aside and self.memory.form_row == "start":
            self.action_start()
        elif not self.is_aside:
            self.action_into()
        elif self._page.effects:
            self._choose(list(self._page.effects.values())[self.side.cursor])

    def action_into(self) -> None:
        self.is_aside = self.side.shows_cursor = True
        self.side.go_to(self.side.cursor)

    def action_out(self) -> None:
        self.action_back()

    def action_back(self) -> None:
        if self._starting and self._is_starting:
            self._starting.cancel()
        elif self._detour and self._resume_at is not None:
            self._detour = self.side.viewport.held = None
            self.draw()
            self.side.go_to(self._resume_at)
        else:
            self._detour, self.is_aside = None, False

    def action_tick(self) -> None:
        if self._is_ticking:
            self.action_enter()

    def action_spec(self) -> None:
        is_among_features = self._is_ticking and self.memory.form_row == "features"
        if not (is_among_features and self.side.cursor < len(self.draft.pool)):
            self.say(Banner("To read a spec, open Features and move to one."))
            return
        spec, self._resume_at = self.draft.pool[self.side.cursor], self.side.cursor
        if not self.draft.is_partners(spec.feature):
            self._read(spec)
            return
        warning = (
            f"Feature {spec.feature}, {spec.title}, is your teammate's. In your seat you would learn of it"
            " only through the chat, so reading it makes the game easier than it is for an agent."
        )
        answers: list[pages.Answer] = [
            ("Read it anyway", "", partial(self._read, spec)),
            ("Keep it secret", "", self.action_back),
        ]
        self._turn_to(pages.question_page("This is your teammate's spec", [warning], answers))

    def action_copy(self) -> None:
        if plan := self._plan_of(self.draft):
            self.copy(command_line(plan))

    def action_demo(self) -> None:
        self._start(self.memory.demo)

    def action_practice(self) -> None:
        self._start(replace(RunDraft.of(PRACTICE_TASK), features=PRACTICE_FEATURES).plan())

    def action_pair(self) -> None:
        if self.memory.repository is None:
            self.say(Banner("To pair on your own code, start pairlab inside its git repository."))
        elif not self._is_starting:
            self._detour = None
            self._choose(partial(self._in_repository, str(self.memory.repository)))
            if self.draft.repository:
                self.memory.form_row = "goals"
                self._ask_for_the_next_goal()

    def _in_repository(self, place: str) -> RunDraft:
        partners = (offer.value for offer in self._seats if traits_of(offer.value).uses_a_model)
        return self.draft.with_repository(place, next(partners, PRACTICE_PARTNER))

    def _ask_for_the_next_goal(self) -> None:
        self.is_aside = False
        self.draw()
        self.action_into()

    def action_start(self) -> None:
        if plan := self._plan_of(self.draft):
            self._start(plan)

    @property
    def _is_starting(self) -> bool:
        return self._starting is not None and not (self._starting.is_finished or self._starting.is_cancelled)

    @property
    def _is_ticking(self) -> bool:
        return self.is_aside and self.memory.form_row in ("features", "protocols") and not self._detour

    def _field_page(self) -> SidePage:
        match name := self.memory.form_row:
            case "task":
                return pages.task_page(self.draft, self._tasks, self.memory.repository, self._in_repository)
            case "goals":
                return pages.goals_page(self.draft)
            case "setup" | "test":
                return pages.command_page(self.draft, name)
            case "features":
                return pages.features_page(self.draft)
            case "team":
                return pages.team_page(self.draft)
            case "protocols":
                return pages.protocols_page(self.draft)
            case "repair":
                return pages.repair_page(self.draft)
            case "start":
                return pages.guide_page(self.draft)
        if name in LIMITS:
            return pages.limit_page(self.draft, name)
        return pages.seat_page(self.draft, int(name.removeprefix("seat")), self._seats)

    def _choose(self, effect: pages.Effect) -> None:
        if isinstance(effect, PromptRequest):
            self.prompt.open(replace(effect, accept=lambda text: self._adopt(effect.accept(text))))
            return
        try:
            if self._detour:
                effect()
            else:
                self._adopt(effect())
        except (PairlabError, OSError) as error:
            self.say(Banner.failure(error))

    def _adopt(self, draft: object) -> None:
        if isinstance(draft, RunDraft):
            self.draft = self.memory.draft = draft
        self.is_aside = self._is_ticking and isinstance(draft, RunDraft)
        if self.memory.form_row == "goals" and isinstance(draft, RunDraft) and "" in draft.goals:
            self._ask_for_the_next_goal()

    def _turn_to(self, page: SidePage) -> None:
        self._detour, self.is_aside = page, True
        self.side.viewport.held = None
        self.draw()
        self.side.go_to(page.current)

    def _read(self, spec: Spec) -> None:
        self._turn_to(SidePage("Spec", [Prose(), *spec_blocks([spec], "strong")]))

    def _plan_of(self, draft: RunDraft) -> SessionPlan | None:
        try:
            return draft.plan()
        except PairlabError as error:
            self.say(Banner.failure(error))
            return None

    def _start(self, plan: SessionPlan) -> None:
        self._detour, self.is_aside = None, False
        self.say(Banner("Preparing the session…"))
        if not self._is_starting:
            self._starting = self.run_worker(self._create(plan), group="start")

    async def _create(self, plan: SessionPlan) -> None:
        loop = asyncio.get_running_loop()
        worker = self._starting

        def tell(news: str) -> None:
            """It is called from other threads too."""
            loop.call_soon_threadsafe(show, news)

        def show(news: str) -> None:
            if self._starting is worker and self._is_starting:
                self.say(Banner(news))

        try:
            self.leave_for(OpenSession("run", await create_session(plan, tell)))
            return
        except NoSandbox as error:
            self.say(Banner() if self.display else Banner.failure(error))
            self._ask_consent(plan, error)
        except (PairlabError, OSError) as error:
            self.say(Banner.failure(error))
        self._starting = None
        self.sync_view()

    def _ask_consent(self, plan: SessionPlan, error: NoSandbox) -> None:
        risk = "Commands can read and change all of your files, and any hidden tests."
        answers: list[pages.Answer] = [
            ("Retry", "Once you have started Docker.", partial(self._start, plan)),
            ("Run unisolated", risk, partial(self._start, plan.model_copy(update={"sandbox": "none"}))),
            ("Cancel", "Nothing has run.", self.action_back),
        ]
        why = "Nothing would isolate this run, and it has a model, or code that did not come with pairlab."
        self._resume_at = None
        self._run_preview.forget()
        self.prompt.close()
        self._turn_to(pages.question_page("No sandbox works here", [why, *error.obstacles], answers))

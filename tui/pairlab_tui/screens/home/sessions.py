"""The tab that lists saved sessions, and keeps the list up to date."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from pairlab.catalog.library import BATCH_SECONDS
from pairlab.catalog.listing import Listing, is_still_played, read_state
from pairlab.catalog.query import SORTS, SortOrder, parse_filter, to_diagnose, with_search
from pairlab.catalog.search import Match
from pairlab.config import Config
from pairlab.errors import PairlabError
from pairlab.record.state import State
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab.threads import in_thread
from pairlab_tui.drawing.blocks import Lazy, Prose
from pairlab_tui.screens.home.matches import match_row
from pairlab_tui.screens.home.preview import preview_blocks
from pairlab_tui.screens.home.session_table import SessionTable
from pairlab_tui.screens.home.tab import HomeTab, Memory
from pairlab_tui.screens.results import OpenSession
from pairlab_tui.screens.session.review import Review, review_of
from pairlab_tui.widgets.bars import Banner, Hint
from pairlab_tui.widgets.menu import Menu
from pairlab_tui.widgets.prompt import PromptRequest

REST_SECONDS = 1.0

_OUTCOMES = ("", "running", "interrupted", "pass", "failed", "error")
_ADVICE = (
    "Any words, or task:ledger seat:claude outcome:failed why:own_bug cause:commitment min-cost:1 since:7d"
    " until:2026-01-31 steered:no supervised:yes repaired:no chat:REGEX"
)
_SEARCH_ADVICE = (
    "A regular expression; (?i) ignores case. For one part, start with chat: reasoning: commands: output:"
    " or diffs:"
)


Waiting = TypeVar("Waiting")


def _read_some(waiting: deque[Waiting], read: Callable[[Waiting], object]) -> None:
    """As many as can be read before the list should show its progress."""
    began = time.monotonic()
    while waiting and time.monotonic() - began < 3 * BATCH_SECONDS:
        read(waiting.popleft())


class SessionsTab(HomeTab):
    NAME, TITLE = "sessions", "Sessions"
    KEYS = (
        *("home_filter", "home_search", "home_outcome", "home_why", "home_cause", "home_sort"),
        *("home_reverse", "home_resume", "home_compare", "home_into", "home_out", "home_copy"),
    )

    def __init__(self, memory: Memory, config: Config) -> None:
        super().__init__(memory, config)
        self.main = self._table = SessionTable(id="sessions-main")
        self._table.is_reading = True
        self.shown: list[Listing] = []
        self._previewed: Listing | None = None
        self._reviews: dict[str, Review] = {}
        """The latest, by its folder, so that a running session's preview does not flicker."""
        self._in_view, self._wants_preview = asyncio.Event(), asyncio.Event()
        self._wants_causes, self._wants_matches = asyncio.Event(), asyncio.Event()
        self._matches: list[Match] = []
        """The selected session's, which take the preview's place."""

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(classes="main"):
                yield from (self.prompt, self.main)
            with Vertical(classes="side"):
                yield self.side

    @property
    def selected(self) -> Listing | None:
        return self.shown[self.main.cursor] if self.shown else None

    @property
    def note(self) -> str:
        return str(self.memory.library.root)

    def hints(self) -> list[Hint]:
        listing, hints = self.selected, []
        if listing and self._matches and listing.status != "running":
            hints.append(Hint("details", "replay at the match"))
        elif listing and listing.status != "unreadable":
            hints.append(Hint("details", "watch" if listing.status == "running" else "replay"))
        if listing and listing.is_resumable:
            hints.append(Hint("home_resume", "resume"))
        if listing and self.memory.marked:
            hints.append(
                Hint("home_compare", "unmark" if listing.folder == self.memory.marked else "compare")
            )
        if self.is_aside:
            return [*hints, Hint("back", "back"), Hint("home_copy", "copy path")]
        hints += [Hint("back", "show all")] * bool(self.memory.filter)
        hints += [Hint("home_into", "matches")] * bool(self._matches)
        hints += [Hint("home_filter", "filter"), Hint("home_search", "search"), Hint("home_sort", "sort")]
        hints += [Hint("home_into", "preview")] * (not self._matches)
        hints += [Hint("home_outcome", "outcome"), Hint("home_why", "why"), Hint("home_cause", "cause")]
        hints += [Hint("home_reverse", "reverse")]
        hints += [Hint("home_compare", "mark to compare")] * (not self.memory.marked)
        return [*hints, Hint("home_copy", "copy path")]

    def on_mount(self) -> None:
        self._arrange()
        self.run_worker(self._keep_up())
        self.run_worker(self._keep_previewing())
        self.run_worker(self._keep_diagnosing())
        self.run_worker(self._keep_searching())
        self._catch_up_with_filter()

    def draw(self) -> None:
        self._in_view.set()
        listing = self.selected
        self._draw_matches(self.memory.matches.of(self.memory.filter, listing) if listing else [])
        if self._matches:
            self._previewed = None
        elif listing is None:
            self._previewed = None
            self.side.fill("Preview", [])
        elif listing != self._previewed:
            if self._previewed is None or listing.folder != self._previewed.folder:
                self.side.viewport.held = None
                self.side.fill("Preview", preview_blocks(listing, None))
            self._previewed = listing
            self._wants_preview.set()

    def _draw_matches(self, matches: list[Match]) -> None:
        if matches == self._matches:
            return
        self._matches, self.side.viewport.held = matches, None
        events = [match.event for match in matches]
        is_back = self.selected and self.selected.folder == self.memory.selected
        cursor = events.index(self.memory.event) if is_back and self.memory.event in events else 0
        rows = Lazy(2 * len(matches), lambda index: Prose() if index % 2 else match_row(matches[index // 2]))
        self.side.offer(count(len(matches), "match", "matches"), rows, range(0, len(rows), 2), cursor)
        self.side.go_to(cursor)

    def moved(self) -> None:
        self.memory.selected = self.selected.folder if self.selected else None

    def on_menu_clicked(self, click: Menu.Clicked) -> None:
        self.prompt.close()
        self.is_aside = click.menu is self.side
        if click.cursor is not None:
            click.menu.go_to(click.cursor)
            self.moved()
            if click.is_double:
                self.action_enter()
        self.sync_view()

    def action_enter(self) -> None:
        if (listing := self.selected) and listing.problem:
            self.say(Banner.failure(listing.problem))
        elif listing:
            self.moved()
            at = self.memory.event = self._matches[self.side.cursor].event if self._matches else None
            self.leave_for(
                OpenSession("watch" if listing.status == "running" else "replay", Path(listing.folder), at=at)
            )

    def action_resume(self) -> None:
        if (listing := self.selected) and listing.is_resumable:
            self.moved()
            self.leave_for(OpenSession("resume", Path(listing.folder)))
        elif listing:
            self.say(
                Banner("Only a session that was interrupted, or that the harness failed, can be resumed.")
            )

    def action_compare(self) -> None:
        listing, marked = self.selected, self.memory.marked
        if listing is None or listing.problem:
            return
        self.moved()
        if marked in self.memory.listings and marked != listing.folder:
            self.leave_for(OpenSession("compare", Path(listing.folder), Path(marked)))
            return
        self.memory.marked = None if marked == listing.folder else listing.folder
        self._arrange()
        if self.memory.marked:
            key = self.main.key("home_compare")
            self.say(Banner(f"Marked. Press {key} on another session of these features to compare the two."))

    def action_copy(self) -> None:
        if self.selected:
            self.copy(self.selected.folder)

    def action_into(self) -> None:
        self.is_aside = self.selected is not None

    def action_out(self) -> None:
        self.is_aside = False

    def action_back(self) -> None:
        if not self.is_aside:
            self._filter_by("")
        self.is_aside = False

    def action_filter(self) -> None:
        self.is_aside = False
        text = self.memory.filter and f"{self.memory.filter} "
        self.prompt.open(PromptRequest("Filter", _ADVICE, self._filter_by, text, is_live=True))

    def action_search(self) -> None:
        def accept(text: str) -> None:
            self._filter_by(with_search(self.memory.filter, text))

        self.is_aside = False
        self.prompt.open(PromptRequest("Search", _SEARCH_ADVICE, accept, keeps_spaces=True))

    def action_outcome(self) -> None:
        self._step_through("outcome", _OUTCOMES)

    def action_why(self) -> None:
        self._step_through("why", ("", *self.memory.digests.reasons))

    def action_cause(self) -> None:
        self._step_through("cause", ("", *self.memory.digests.names))

    def _step_through(self, name: str, values: Sequence[str]) -> None:
        term = re.compile(rf"(?<!\S){name}:(\S*)", re.IGNORECASE)
        found = term.search(self.memory.filter)
        position = values.index(found[1]) if found and found[1] in values else 0
        value = values[(position + 1) % len(values)]
        rest = term.sub("", self.memory.filter).strip()
        try:
            self._filter_by(f"{rest} {name}:{value}" if value else rest)
        except PairlabError as error:
            self.say(Banner.failure(error))

    def action_sort(self) -> None:
        names = list(SORTS)
        self.action_sort_by(names[(names.index(self.memory.order.by) + 1) % len(names)])

    def action_reverse(self) -> None:
        self.action_sort_by(self.memory.order.by)

    def action_sort_by(self, name: str) -> None:
        order = self.memory.order
        self.memory.order = SortOrder(name, is_reversed=name == order.by and not order.is_reversed)
        self._from_the_top()

    def _filter_by(self, text: str) -> None:
        parse_filter(text, self.memory.digests)
        if text.strip() != self.memory.filter:
            self.memory.filter = text.strip()
            self._catch_up_with_filter()
            self._from_the_top()
            self.sync_view()

    def _catch_up_with_filter(self) -> None:
        self._wants_causes.set()
        self._wants_matches.set()

    def _from_the_top(self) -> None:
        self.memory.selected = self.main.viewport.held = None
        self.main.cursor = 0
        self._arrange()

    def _arrange(self) -> None:
        """The cursor stays on its session as others come and go, once the user has put it there."""
        memory, table = self.memory, self._table
        is_wanted = parse_filter(memory.filter, memory.digests, memory.matches.peek)
        self.shown = memory.order.sort(filter(is_wanted, memory.listings.values()))
        places = (index for index, listing in enumerate(self.shown) if listing.folder == memory.selected)
        before, cursor = table.cursor, next(places, table.cursor)
        table.order, table.total = memory.order, len(memory.listings)
        table.placeholder, table.marked = self._why_empty(), memory.marked
        table.show_listings(self.shown, cursor, squeeze(memory.filter, 50))
        if cursor != before:
            table.go_to(cursor)

    def _why_empty(self) -> str:
        if self._table.is_reading or self._table.undiagnosed or self._table.unsearched:
            return "Looking for sessions…"
        if self.memory.listings:
            return "No session matches the filter."
        if self.memory.library.is_own:
            return "No sessions yet. Every run is saved here; the demo, under New run, makes a first one."
        return "There is no session in this folder, at any depth."

    async def _keep_up(self) -> None:
        try:
            while True:
                await self._in_view.wait()
                began, was_reading = time.monotonic(), self._table.is_reading
                await self._read_once()
                # A large library is read less often, so that it never takes much of the machine.
                took = 0 if was_reading else time.monotonic() - began
                await asyncio.sleep(max(REST_SECONDS, min(30, 5 * took)))
                if not self.display:
                    self._in_view.clear()
        finally:
            self.memory.library.save()

    async def _read_once(self) -> None:
        known = self.memory.listings
        seen: set[str] = set()
        batches = self.memory.library.batches()
        while (batch := await in_thread(next, batches, None)) is not None:
            seen.update(listing.folder for listing in batch)
            news = [new for new in batch if (old := known.get(new.folder)) is not new and old != new]
            known.update((listing.folder, listing) for listing in news)
            if news:
                self._catch_up_with_filter()
                self._show_news()
        gone = known.keys() - seen
        for folder in gone:
            del known[folder]
        if gone or self._table.is_reading:
            self._table.is_reading = False
            self._show_news()

    def _show_news(self) -> None:
        self._arrange()
        self.sync_view()

    async def _keep_diagnosing(self) -> None:
        """Only a filter by reason or cause needs this, and it starts afresh when the filter changes."""
        memory, table = self.memory, self._table

        try:
            while await self._wants_causes.wait():
                self._wants_causes.clear()
                asked = memory.filter
                waiting = deque(to_diagnose(asked, memory.listings.values()))
                while (waiting or table.undiagnosed) and asked == memory.filter:
                    await in_thread(_read_some, waiting, lambda listing: memory.digests.read(listing.folder))
                    table.undiagnosed = len(waiting)
                    self._show_news()
        finally:
            memory.digests.save()

    async def _keep_searching(self) -> None:
        """It starts afresh when the filter changes, and gives up on a filter whose search runs away."""
        memory, table, given_up = self.memory, self._table, None

        while await self._wants_matches.wait():
            self._wants_matches.clear()
            asked = memory.filter
            waiting = deque(
                () if asked == given_up else memory.matches.jobs_for(asked, memory.listings.values())
            )
            while (waiting or table.unsearched) and asked == memory.filter:
                table.unsearched = len(waiting)
                self._show_news()
                try:
                    await in_thread(_read_some, waiting, lambda job: memory.matches.read(*job))
                except PairlabError as error:
                    waiting.clear()
                    if asked == memory.filter:
                        given_up = asked
                        self.say(Banner.failure(error))

    async def _keep_previewing(self) -> None:
        """One log is read at a time, so that a held key skips the sessions that it passes over."""
        while await self._wants_preview.wait():
            self._wants_preview.clear()
            if (listing := self._previewed) is None:
                continue
            state: State | None = None
            # A log that has been damaged since it was listed is reported at the next refresh.
            with contextlib.suppress(PairlabError, OSError, LookupError, ValueError):
                state = None if listing.problem else await in_thread(read_state, Path(listing.folder))
            if listing is self._previewed:
                self.side.fill("Preview", preview_blocks(listing, state, self._reviews.get(listing.folder)))
            if state and listing is self._previewed and not is_still_played(listing):
                review = await asyncio.to_thread(review_of, Path(listing.folder), with_metrics=False)
                self._reviews = {listing.folder: review}
                if listing is self._previewed:
                    self.side.fill("Preview", preview_blocks(listing, state, review))

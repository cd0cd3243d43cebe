"""Panes that are only read: the task, a diff, and the cover that hides the work."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from rich.text import Text
from textual import events
from textual.binding import Binding

from pairlab.record.settings import REPAIRER, Spec
from pairlab.text.events import line_counts
from pairlab.text.wording import count, listed
from pairlab_tui.drawing.blocks import Prose, Rule, clickable
from pairlab_tui.drawing.code import CodeLine, DiffBlocks, clashes_of
from pairlab_tui.screens.play.briefing import briefing_blocks, rule_blocks, task_blocks
from pairlab_tui.screens.play.panes import PlayPane, hint
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient, nature_of
from pairlab_tui.widgets.pane import Tab


class PlaySpecPane(PlayPane):
    def __init__(self, client: SeatClient) -> None:
        super().__init__(client, "Your spec")
        self._specs: tuple[Spec, ...] = ()

    def update(self) -> None:
        status = self.client.status
        if status.me.specs != self._specs:
            self._specs = status.me.specs
            spec = task_blocks(status)
            self.viewport.blocks = [*spec, Prose(), Rule("The rules"), *rule_blocks(status, self)]
            self.redraw()

    def note(self, room: int) -> Text:
        return self.zoom_hint() if self.has_focus else hint("spec", "to scroll", self)


class ChangesPane(PlayPane):
    """One seat's diff. Of the person's own, a line opens in the editor."""

    BINDINGS = [Binding("enter", "enter", priority=True), Binding("end", "bottom")]

    def __init__(self, client: SeatClient, open_file: Callable[[str, int], Awaitable[object]] | None) -> None:
        super().__init__(client, "Your diff")
        self.placeholder = "No changes yet"
        self.owner = client.seat
        self._open_file = open_file
        self._subject: object = None
        self._wants_clash = False

    def turn_to(self, seat: str) -> None:
        if seat != self.owner:
            self.owner, self.viewport.blocks, self.viewport.held = seat, (), None
        self.tabs = [Tab(f"{seat}'s diff ({nature_of(self.client.status.state.seats[seat].member)})")]

    def go_to_clash(self) -> None:
        self._wants_clash, self._subject = True, None
        self.update()

    def update(self) -> None:
        state, partners = self.client.status.state, self.client.status.partners
        if self._open_file is None and self.owner == self.client.seat and partners:
            self.turn_to(partners[0].name)
        if self.display and (seat := state.seats.get(self.owner)):
            subject = (self.owner, state.base, seat.tree, state.forecast)
            if subject != self._subject:
                self._subject = subject
                self.run_worker(self._load(state.base, seat.tree), exclusive=True)

    def note(self, room: int) -> Text:
        blocks = self.viewport.blocks
        if not (isinstance(blocks, DiffBlocks) and blocks.diffs):
            return Text()
        return Text(f"{count(len(blocks.diffs), 'file')} {line_counts(blocks.diffs)}", "muted")

    def footnote(self) -> Text:
        hints = [super().footnote()]
        if self.client.status.mode == "working":
            hints += [
                Text("click a line to edit it" * bool(self._open_file), "muted"),
                hint("code", "code", self),
            ]
        return Text("   ").join(filter(None, hints))

    def on_click(self, event: events.Click) -> None:
        if (index := self.block_under(event)) is not None:
            self.app.call_later(self._edit_from, index)

    async def action_enter(self) -> None:
        await self._edit_from(self.viewport.top[0])

    async def _edit_from(self, index: int) -> None:
        blocks = self.viewport.blocks
        if self._open_file and isinstance(blocks, DiffBlocks) and self.client.status.mode == "working":
            for at in range(index, len(blocks)):
                if isinstance(line := blocks[at], CodeLine) and line.sign != "-":
                    await self._open_file(blocks.landmark(at)[0], line.number)
                    return

    async def _load(self, base: str, tree: str) -> None:
        files = self.client.files
        clashes = clashes_of(self.client.status.state.forecast, self.owner)
        try:
            blocks = await DiffBlocks.load(files, base, tree, await files.diff(base, tree), clashes)
        except FAILURES as error:
            self.client.notify(str(error), "error", title="Could not show the diff")
            return
        self.viewport.blocks = blocks
        if self._wants_clash and clashes:
            path, spans = next(iter(clashes.items()))
            self.viewport.held = (max(0, blocks.find(path, spans[0][0] if spans else 1)), 0)
        self._wants_clash = False
        self.redraw()


class Cover(PlayPane):
    """All that shows while the clock stands still: before the start, and in a pause."""

    BINDINGS = [Binding("enter", "enter"), Binding("end", "page(1000)")]

    def __init__(self, client: SeatClient, begin: Callable[[], Awaitable[None]]) -> None:
        super().__init__(client, "")
        self._begin = begin

    def update(self) -> None:
        status = self.client.status
        if status.mode == "paused":
            self.tabs, self.viewport.blocks = [Tab("Paused")], ()
            away = listed(status.state.away)
            ending = f"It goes on when {away} is back." if away else "It goes on when the observer says so."
            ending = hint("pause", "resumes.", self).plain if status.may_resume else ending
            self.placeholder = (
                f"Paused. The clock and every seat stand still, so the work is hidden.\n\n{ending}"
            )
        elif status.mode == "briefing":
            self.tabs, self.placeholder = [Tab("Before you start")], "Opening the session…"
            if status.seat == REPAIRER and status.frame.link == "open":
                self.placeholder = "The team is at work. If its work conflicts, you finish the merge here."
            self.viewport.blocks = briefing_blocks(status, self) if status.me.specs else ()
        self.redraw()

    def footnote(self) -> Text:
        status = self.client.status
        if status.mode == "paused":
            return hint("pause", "resume", self) if status.may_resume else Text()
        more = self.more_below("warn")
        start = clickable(Text(" enter  Start ", "good.chip"), "focused.enter")
        return Text("   ").join(filter(None, [more, start if self._can_begin() else Text()]))

    async def action_enter(self) -> None:
        if self._can_begin():
            await self._begin()

    def _can_begin(self) -> bool:
        return self.client.status.frame.link == "open" and self.client.status.me.status == "reading"

"""A watch screen's powers: speaking, deciding, stepping, pausing and taking a seat."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pairlab.config import load_config
from pairlab.errors import PairlabError
from pairlab.record.settings import SUPERVISOR
from pairlab.record.state import Activity, SeatState, State
from pairlab.session import commands as cmd
from pairlab.session.connection import Connection
from pairlab.text.clean import squeeze
from pairlab_tui.follower import FileCache, Follower
from pairlab_tui.keys import bindings, key_label, keymap_of
from pairlab_tui.screens.results import OverlayResult
from pairlab_tui.screens.session.with_findings import DiagnosedScreen
from pairlab_tui.widgets.pane import Pane
from pairlab_tui.widgets.story import EntryPane

if TYPE_CHECKING:
    from pairlab_tui.screens.watch.held import HeldPane
    from pairlab_tui.screens.watch.quotes import Quote

DOUBLE_TAP_SECONDS = 0.5
"""A second approval this soon would be of an action that has only just taken the first one's place."""


class SteeringScreen(DiagnosedScreen):
    """It acts on the session as it is now, whatever moment the panes show."""

    BINDINGS = bindings(
        *("say", "say_quoting", "hold", "approve", "deny", "approve_rest", "view_held", "step_seat", "pause")
    )

    def __init__(self, connection: Connection, folder: Path | None) -> None:
        super().__init__(FileCache(connection), folder, is_observer=connection.viewer is None)
        self.follower = Follower(connection, lambda _: self.draw())
        self.connection = connection
        self.held_pane: HeldPane | None = None
        self._deciding: str | None = None
        self._focus_was: str | None = None
        self._tapped_at = -math.inf
        self._rung_for = 0
        self._is_briefed = False
        self._is_in_a_seat = False

    @property
    def latest(self) -> State:
        return self.follower.frame.state

    def can_steer(self) -> bool:
        """A screen that only looks says no."""
        is_allowed = self.connection.viewer in (None, SUPERVISOR) and not self.latest.is_of_worktrees
        return is_allowed and not self.follower.frame.is_over and self.latest.phase != "judging"

    def explain_why_not(self) -> None:
        self.say("The seats have ended." if self.connection.viewer is None else "You cannot steer from here.")

    def on_descendant_focus(self) -> None:
        if self.latest.pending:
            self.draw_steering()

    def draw_steering(self) -> None:
        can_steer = self.can_steer() and self.follower.frame.link == "open"
        self._draw_held(self._pending() if can_steer else None)
        if not can_steer:
            return
        pause, supervisor = self.latest.pause, self.latest.supervisor
        causes = [one.event.seq for one in self.latest.pending] + ([pause.seq] if pause and pause.on else [])
        is_up_to_me = supervisor is None or supervisor.end or supervisor.is_a_persons
        if is_up_to_me and max(causes, default=0) > self._rung_for:
            self._rung_for = max(causes)
            self._ring()
        is_reading = self.connection.viewer and supervisor and supervisor.status == "reading"
        if is_reading and not (self._is_briefed or self.overlay) and self.is_active:
            self._brief()

    async def request(self, command: cmd.Command, failure: str) -> bool:
        """False once the user has been told why it was not done."""
        try:
            await self.connection.send(command)
        except (PairlabError, OSError) as error:
            self.notify(squeeze(str(error)), title=failure, severity="error", markup=False)
            return False
        return True

    async def action_pause(self) -> None:
        if self._may_steer():
            command = cmd.Unpause() if self.latest.paused else cmd.Pause()
            await self.request(command, f"Could not {command.op}")

    async def action_say(self, is_quoting: bool = False) -> None:
        from pairlab_tui.screens.watch.say import SayScreen

        if not self._may_steer():
            return
        quote = await self._quote() if is_quoting else None
        if is_quoting and quote is None:
            self.say("Nothing is picked. Go to a change, a clash, an entry or a finding first.")
            return
        names = [seat.name for seat in self.latest.seats.values() if not seat.end]
        first = self._focused_seat() if self._focused_seat() in names else None
        to = list(dict.fromkeys([first, None, *names])) if len(names) > 1 else names

        async def send(text: str, seat: str | None) -> None:
            await self.connection.send(cmd.Say(text=text, to=seat))

        self.app.clear_notifications()
        await self.app.push_screen(SayScreen("Say to", "your message", send, to, quote))

    def action_hold(self) -> None:
        from pairlab_tui.screens.overlay import DialogOverlay
        from pairlab_tui.screens.watch.dialogs import HoldDialog

        if self._may_steer():
            dialog = HoldDialog(partial(self.request, failure="Could not change that"))
            self.push(DialogOverlay(dialog, self.follower.frame))

    async def action_approve(self, rest: bool = False, activity: Activity | None = None) -> None:
        if activity := activity or self._held_in_view():
            action, last_tap, self._tapped_at = activity.event, self._tapped_at, time.monotonic()
            if self._tapped_at - last_tap < DOUBLE_TAP_SECONDS:
                return
            decision = cmd.Decide(seat=action.seat, approved=True, rest=rest, action=action.seq)
            await self.request(decision, "Could not approve")

    async def action_approve_rest(self) -> None:
        await self.action_approve(rest=True)

    async def action_deny(self, activity: Activity | None = None) -> None:
        from pairlab_tui.screens.watch.held import held_title
        from pairlab_tui.screens.watch.say import SayScreen

        if activity := activity or self._held_in_view():
            action = activity.event

            async def send(why: str, _: str | None) -> None:
                await self.connection.send(
                    cmd.Decide(seat=action.seat, approved=False, why=why, action=action.seq)
                )

            title = f"Deny: {action.seat} {held_title(activity)}"
            await self.app.push_screen(SayScreen(title, f"the reason, which {action.seat} is given", send))

    async def action_view_held(self) -> None:
        from pairlab_tui.screens.overlay import DialogOverlay
        from pairlab_tui.screens.watch.held import held_blocks, held_title
        from pairlab_tui.widgets.dialog import Choice, Dialog

        if activity := self._held_in_view():
            approve, deny = (key_label(name, keymap_of(self)) for name in ("approve", "deny"))
            choices = [
                Choice(approve, "Approve", run=partial(self.action_approve, activity=activity)),
                Choice(deny, "Deny", run=partial(self.action_deny, activity)),
            ]
            blocks = await held_blocks(self.files, self.latest, activity)
            dialog = Dialog(f"{activity.event.seat} {held_title(activity)}", blocks, choices)
            self.push(DialogOverlay(dialog, self.follower.frame))

    async def action_step_seat(self) -> None:
        async def step(seat: str) -> None:
            self._show_seat(seat)
            await self.request(cmd.Step(seat=seat), "Could not step")

        if self._may_steer():
            await self._with_a_seat("Step which seat?", lambda seat: not seat.member.traits.is_person, step)

    async def take_over(self) -> None:
        if held := [seat.name for seat in self.latest.seats.values() if seat.displaced]:
            await self.enter_seat(held[0])
        else:
            await self._with_a_seat(
                "Take over which seat?", lambda seat: not seat.is_a_persons, self.enter_seat
            )

    async def enter_seat(self, seat: str) -> None:
        """The play screen opens over this one, until the seat is handed back."""
        from pairlab_tui.screens.overlay import DialogOverlay
        from pairlab_tui.screens.play import PlayScreen
        from pairlab_tui.screens.watch.dialogs import SeatLost

        if self._is_in_a_seat or not await self.request(cmd.TakeOver(seat=seat), "Could not take over"):
            return
        self._is_in_a_seat = True
        connection = await self.connection.as_seat(seat)

        async def come_back(_: None) -> None:
            self._is_in_a_seat = False
            self.app.clear_notifications()
            if self.can_steer() and not play.controls.end_actions.has_asked_to_leave:
                self.push(DialogOverlay(SeatLost(seat), self.follower.frame))
            await connection.close()

        play = PlayScreen(connection, load_config(), hosted=False, is_takeover=True)
        await self.app.push_screen(play, come_back)

    def _may_steer(self) -> bool:
        if not self.can_steer():
            self.explain_why_not()
        return self.can_steer()

    def _focused_seat(self) -> str | None:
        return self.focused.seat if isinstance(self.focused, Pane) else None

    def _show_seat(self, seat: str) -> None:
        if self.stage and self._focused_seat() != seat:
            self.stage.pick(seat, "steps")

    async def _with_a_seat(
        self, question: str, fits: Callable[[SeatState], bool], run: Callable[[str], Awaitable[None]]
    ) -> None:
        """The focused pane's seat, or the only one that fits. Otherwise it asks."""
        from pairlab_tui.screens.watch.dialogs import seat_question

        seats = [seat for seat in self.latest.seats.values() if not seat.end and fits(seat)]
        chosen = [seat for seat in seats if seat.name == self._focused_seat()] or seats
        if len(chosen) == 1:
            await run(chosen[0].name)
        elif chosen:
            self.push(seat_question(question, chosen, run))
        else:
            self.say("No seat is left for that.")

    async def _quote(self) -> Quote | None:
        from pairlab_tui.screens.watch.quotes import Quote, held_quote, picked_quote

        if finding := self.trail.picked if self.shows_findings else None:
            return Quote(f"A finding, {finding.title}", finding.text, is_code=False)
        is_picked = isinstance(self.focused, EntryPane) and self.focused.picked is not None
        if not is_picked and self.held_pane and self.held_pane.shown:
            return await held_quote(self.files, self.held_pane.shown)
        return await picked_quote(self.files, self.frame.state, self.focused)

    def _pending(self) -> Activity | None:
        """It stays with one seat until that is decided or the focus moves, and never changes unasked."""
        pending = {one.event.seat: one for one in self.latest.pending}
        if (focused := self._focused_seat()) != self._focus_was or self._deciding not in pending:
            choices = [name for name in (focused, self._deciding, *pending) if name in pending]
            self._focus_was, self._deciding = focused, next(iter(choices), None)
        return pending.get(self._deciding or "")

    def _held_in_view(self) -> Activity | None:
        shown = self.held_pane.shown if self.held_pane else None
        if shown is None and self._may_steer():
            self.say(f"Nothing is held. {key_label('hold', keymap_of(self))} chooses what is.")
        return shown

    def _draw_held(self, activity: Activity | None) -> None:
        if activity and self.stage and self.held_pane is None:
            from pairlab_tui.screens.watch.held import HeldPane

            self.held_pane = HeldPane(self.files)
            self.mount(self.held_pane, after=self.stage)
            self.call_after_refresh(self.draw)
        elif self.held_pane and self.held_pane.is_mounted:
            self.held_pane.hold(activity, self.follower.frame)

    def _ring(self) -> None:
        self.app.bell()
        # A seat that was handed back can have an action held before its screen has closed.
        if self._is_in_a_seat and any(seat.displaced for seat in self.latest.seats.values()):
            key = key_label("play_watch", keymap_of(self))
            self.app.notify(f"A decision is waiting. {key} goes to it.", severity="warning", markup=False)

    def _brief(self) -> None:
        from pairlab_tui.screens.overlay import DialogOverlay
        from pairlab_tui.screens.watch.dialogs import Briefing

        async def start(result: OverlayResult) -> None:
            self._is_briefed = result is None and await self.request(cmd.Ready(), "Could not start")
            self.apply_result(result)

        self._is_briefed = True
        self.push(DialogOverlay(Briefing(self.latest, keymap_of(self)), self.follower.frame), start)

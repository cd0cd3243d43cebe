"""The play screen itself, which hands frames to the panes and keys to the controls."""

from __future__ import annotations

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from pairlab.config import Config
from pairlab.record import events as ev
from pairlab.record.settings import REPAIRER
from pairlab.session.connection import Connection
from pairlab_tui.follower import Follower, Frame
from pairlab_tui.keys import PLAY_ACTIONS, bindings
from pairlab_tui.screens.play.bars import Bars
from pairlab_tui.screens.play.controls import Controls
from pairlab_tui.screens.play.seat_client import Mode, SeatClient, SeatStatus
from pairlab_tui.textual_internals import caught_up
from pairlab_tui.themes import stylesheet


class PlayScreen(Screen[None], inherit_bindings=False):
    """`hosted` says that the runner lives in this process, so that leaving interrupts it.

    A `remote` person is on another machine, so nothing may lead to this one's programs or files.
    For a take-over, it closes when the seat is handed back.
    """

    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    BINDINGS = [
        *bindings(*PLAY_ACTIONS.values()),
        Binding("escape", "back", priority=True),
        Binding("ctrl+f", "find", priority=True, id="editor_find"),
        Binding("ctrl+c", "leave"),
    ]

    def __init__(
        self,
        connection: Connection,
        config: Config,
        *,
        hosted: bool,
        remote: bool = False,
        is_takeover: bool = False,
    ) -> None:
        super().__init__()
        self._hosted, self._is_takeover = hosted, is_takeover
        self._is_leaving = False
        self.follower = Follower(connection, self._on_frame)
        self.client = SeatClient(connection, self, self.follower)
        self.controls = controls = Controls(
            self.client, self._draw, config.editor, hosted=hosted, remote=remote
        )
        self._bars = Bars(self.client, controls.documents, controls.pane_layout, controls.chat)
        self._mode: Mode = "briefing"
        self._has_begun = False
        self._has_shown_verdict = False
        self._compared_at = ("", "", 0)
        self._entries_told = 0

    def compose(self) -> ComposeResult:
        bars = self._bars
        yield from (bars.header, bars.tabs, self.controls.pane_layout, bars.banner, bars.call, bars.keys)

    def on_mount(self) -> None:
        self._draw()
        self.run_worker(self.follower.run())
        self.run_worker(self.controls.documents.autosave())
        self.watch(self.app, "app_focus", self._app_focus_changed, init=False)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    async def on_unmount(self) -> None:
        """A closed terminal ends the app before the runner, so there is still time to save."""
        self.controls.presence.close()
        if self.client.status.mode != "over":
            await self.controls.documents.save()
            await self.controls.chat.save_draft()

    def on_resize(self) -> None:
        self._draw()

    def on_screen_resume(self) -> None:
        self._draw()

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self._draw()

    def on_code_editor_edited(self) -> None:
        self.controls.documents.edited()
        self._bars.header.redraw()

    def on_code_editor_moved(self) -> None:
        self.controls.code_pane.follow_cursor()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """In the editor these keys are its own."""
        return action not in ("back", "find") or self.controls.pane_layout.current not in ("code", "cover")

    async def action_key(self, name: str) -> None:
        await caught_up(self.focused)
        await self.controls.perform(name)

    async def action_leave(self) -> None:
        await self.action_key("menu")

    async def action_back(self) -> None:
        await self.action_key("code")

    async def action_find(self) -> None:
        await self.action_key("editor_find")

    def action_click(self, name: str) -> None:
        self.app.call_later(self.controls.perform, name)

    def action_tab(self, index: int) -> None:
        for document in self.controls.documents.open[index : index + 1]:
            self.controls.file_actions.turn_to(document)

    def _app_focus_changed(self, has_focus: bool) -> None:
        documents = self.controls.documents
        if self.client.status.mode == "working":
            self.run_worker(documents.take_in_outside_changes() if has_focus else documents.save())
        self._draw()

    def _on_frame(self, _: Frame) -> None:
        self._draw()

    def _draw(self) -> None:
        if not (
            self.is_attached
            and self.is_running
            and self.app.is_running
            and self.controls.pane_layout.is_attached
        ):
            return
        controls = self.controls
        self.client.status = status = SeatStatus(self.follower.frame, self.client.seat)
        self.set_class(status.has("team"), "-team")
        controls.pane_layout.update()
        for pane in controls.panes.values():
            pane.update()
        if self.is_active and "chat" in controls.pane_layout.shown and not controls.presence.is_away:
            controls.chat.note_what_shows()
        self._bars.update()
        controls.presence.update()
        self._follow(status)

    def _has_nothing_more(self, status: SeatStatus) -> bool:
        state = status.state
        if self._is_takeover and status.frame.link != "opening":
            return status.me.displaced is None or status.frame.is_over
        if status.seat == REPAIRER:
            # It is told no verdict. Whoever hosts the session reads that in the terminal.
            return status.frame.is_over
        if self._hosted or state.verdict:
            return False
        is_withheld = state.terms is not None and "verdict" in state.terms.hide
        return status.frame.is_over or (is_withheld and state.phase == "judging")

    async def _leave(self) -> None:
        await self.controls.close_dialog()
        self.dismiss()

    def _follow(self, status: SeatStatus) -> None:
        """Opening and closing go through the app's queue, so that they stay in order with the keys."""
        controls, me = self.controls, status.me
        if status.mode != self._mode:
            self._mode = status.mode
            if status.mode in ("paused", "over") and not self.is_active:
                self.app.call_later(controls.close_dialog)
        if (
            status.state.verdict
            and status.mode == "over"
            and not (self._has_shown_verdict or self._is_takeover)
        ):
            self._has_shown_verdict = True
            self.app.call_later(controls.end_actions.verdict)
        if self._has_nothing_more(status) and not self._is_leaving:
            self._is_leaving = True
            self.app.call_later(self._leave)
        if status.mode != "working":
            return
        if not self._has_begun:
            self._has_begun, self._entries_told = True, len(me.entries)
            controls.navigation.begin()
            self.run_worker(controls.chat.keep_draft_saved())
        # A command may also change a file that git ignores, which no snapshot shows.
        ended = controls.shell.latest.result if controls.shell.latest else None
        moment = (status.state.base, me.tree, ended.seq if ended else 0)
        if moment != self._compared_at:
            self._compared_at = moment
            self.run_worker(controls.documents.take_in_outside_changes())
        for position in range(self._entries_told, len(me.entries)):
            if isinstance(notice := status.state.story[me.entries[position]].event, ev.Notice):
                self.client.notify(notice.text, "information" if notice.level == "info" else "warning")
        self._entries_told = len(me.entries)

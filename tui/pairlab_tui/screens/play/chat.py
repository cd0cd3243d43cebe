"""The chat: every message in full, the draft, and read receipts for what was really on screen."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass
from typing import NoReturn

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.state import Entry, Message
from pairlab.session.commands import MarkRead, ReadDraft, SaveDraft, SendMessage
from pairlab.text.events import receipts
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import Block, Lazy, key_notes, spread
from pairlab_tui.drawing.boards import NewsBlock
from pairlab_tui.drawing.entries import ChatBlock
from pairlab_tui.drawing.markdown import markdown_blocks
from pairlab_tui.screens.play.documents import AUTOSAVE_SECONDS
from pairlab_tui.screens.play.panes import PromptPane, hint
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.viewport import Position

ROWS_THAT_SHOW_A_MESSAGE = 4


@dataclass(frozen=True)
class _Bubble:
    message: Message
    is_mine: bool
    is_scripted: bool
    is_new: bool
    is_spaced: bool

    def draw(self, width: int) -> list[Text]:
        event = self.message.event
        bar = ("▎", seat_style(event.seat))
        sender = ("You" if self.is_mine else event.seat, seat_style(event.seat, "bold"))
        facts = f"{' scripted' if self.is_scripted else ''}  {clock(event.time)}"
        note = receipts(self.message) if self.is_mine else (" new " if self.is_new else "", "warn.chip")
        rows = [spread(Text.assemble(bar, sender, (facts, "muted")), Text.assemble(note), width)]
        for block in markdown_blocks(event.text):
            rows += [Text.assemble(bar, row) for row in block.draw(width - 1)]
        return [Text(), *rows] if self.is_spaced else rows


class PlayChatPane(PromptPane):
    def __init__(self, client: SeatClient) -> None:
        super().__init__(client, "Chat")
        self.placeholder = "No messages yet"
        self.new: set[int] = set()
        """What has come since the person was last in this pane, whether or not it showed."""
        self._seen: set[int] = set()
        self._known: set[int] = set()
        self._entries_known = 0
        self._marked = 0
        self._held_for_reading: Position | None = None
        self._held_since = 0
        self._kept = ""
        """The draft as the session has it."""
        self._keeping = asyncio.Lock()

    async def keep_draft_saved(self) -> NoReturn:
        """Once work begins. It first brings back what was being typed before an interruption."""
        with contextlib.suppress(*FAILURES):
            self._kept = (await self.client.connection.send(ReadDraft())).text
            self.draft.replace(self._kept + self.draft.text)
            self.redraw()
        while True:
            await asyncio.sleep(AUTOSAVE_SECONDS)
            await self.save_draft()

    async def save_draft(self) -> None:
        async with self._keeping:
            if (text := self.draft.text) != self._kept:
                with contextlib.suppress(*FAILURES):
                    await self.client.connection.send(SaveDraft(text=text))
                    self._kept = text

    def update(self) -> None:
        status = self.client.status
        if not status.has_messages:
            self.tabs, self.placeholder = [Tab("News")], "No news yet. There is no chat in this session."
        elif not status.has_chat:
            self.placeholder = "No messages yet. Send one from the Team pane."
        arrivals = {event.seq for event in status.unread} - self._known
        if status.mode != "briefing":
            # News that wakes nobody has no read receipt, so any from before a resume counts as read.
            events = (self._entry(at).event for at in range(self._entries_known, len(status.state.chat)))
            arrivals |= {
                event.seq
                for event in events
                if isinstance(event, ev.ProtocolEvent) and event.is_news_to(status.seat)
            }
        self._entries_known = len(status.state.chat)
        self._known |= arrivals
        self.new |= arrivals
        self.viewport.blocks = Lazy(len(status.state.chat), self._block)
        self.redraw()

    @property
    def has_draft(self) -> bool:
        return self.client.status.has_chat

    @property
    def first_unseen(self) -> ev.Sent | ev.ProtocolEvent | None:
        state = self.client.status.state
        seq = min(self.new - self._seen, default=None)
        event = None if seq is None else state.story[state.positions[seq]].event
        return event if isinstance(event, ev.Sent | ev.ProtocolEvent) else None

    def note_what_shows(self) -> None:
        """Call only while the person can see this pane."""
        if not (self.size and self.viewport.height):
            return
        me, positions = self.client.status.me, self.client.status.state.positions
        unread = sorted((*me.unread, *me.alerts))
        # A protocol can wake a seat without a word, which leaves nothing to show.
        self._seen |= {seq for seq in unread if seq not in positions}
        if unseen := self.first_unseen:
            self._bring_into_view(unseen.seq)
            self._seen |= self._showing()
        if self.has_focus and self.new & self._seen:
            self.new -= self._seen
            self.redraw()
        first_unseen = next((seq for seq in unread if seq not in self._seen), None)
        up_to = max((seq for seq in unread if first_unseen is None or seq < first_unseen), default=0)
        if up_to > self._marked and self.client.status.mode == "working":
            self._marked = up_to
            self.run_worker(self._mark_read(up_to))

    def scroll_to_unseen(self) -> None:
        self.viewport.held = None
        if unseen := self.first_unseen:
            self._bring_into_view(unseen.seq)

    def quote(self, place: str, code: str) -> None:
        if self.draft.text[: self.draft.cursor][-1:].strip():
            self.draft.insert(" ")
        self.draft.insert(f"{place}\n{code.rstrip()}\n" if code.strip() else f"{place} ")
        self.redraw()

    def add_block(self, text: str) -> None:
        """A fence counts only at the start of a line."""
        self.draft.replace("\n".join(filter(None, [self.draft.text.rstrip(), text, ""])) + "\n")
        self.redraw()

    async def press(self, key: str) -> bool:
        if key == "enter":
            await self._send()
        elif key in ("up", "down"):
            way = -1 if key == "up" else 1
            if not self.draft.move_by_rows(way, self.draft_width):
                self.scroll_rows(way)
        else:
            return False
        return True

    def invitation(self) -> str:
        status = self.client.status
        if status.mode == "over":
            return "The chat is closed"
        names = ", ".join(seat.name for seat in status.partners if seat.status != "ended")
        return f"Message {names}" if names else "Nobody is left to read it"

    def advice(self) -> Text:
        if self.client.status.mode == "over":
            return Text()
        if self.has_focus and self.first_unseen:
            return key_notes(("pgdn", "new messages"), ("enter", "send"))
        if self.has_focus:
            return key_notes(("enter", "send"), ("^J", "new line"))
        width = "narrow" if self.query_ancestor("PlayLayout").has_class("-wide-chat") else "widen"
        return Text("  ").join([hint("chat", "to write", self), hint("widen", width, self)])

    def note(self, room: int) -> Text:
        return Text(f" {len(self.new)} new ", "warn.chip") if self.new else Text()

    async def _send(self) -> None:
        text = self.draft.text.strip("\n").rstrip()
        async with self._keeping:
            if text and await self.client.request(SendMessage(text=text), "Not sent; your draft is kept"):
                self.draft.replace("")
                self._kept = ""
                self.follow()

    async def _mark_read(self, up_to: int) -> None:
        with contextlib.suppress(*FAILURES):
            await self.client.connection.send(MarkRead(up_to=up_to))
            return
        self._marked = 0

    def _entry(self, index: int) -> Entry:
        state = self.client.status.state
        return state.story[state.chat[index]]

    def _block(self, index: int) -> Block:
        entry = self._entry(index)
        if isinstance(entry.event, ev.ProtocolEvent):
            return NewsBlock(entry.event, is_spaced=index > 0, is_new=entry.event.seq in self.new)
        if not isinstance(entry, Message):
            return ChatBlock(entry, is_spaced=index > 0 and isinstance(self._entry(index - 1), Message))
        sender = self.client.status.state.seats[entry.event.seat].member
        is_mine, is_new = sender.name == self.client.seat, entry.event.seq in self.new
        return _Bubble(entry, is_mine, sender.scripted, is_new, is_spaced=index > 0)

    def _bring_into_view(self, seq: int) -> None:
        """Start at the first unread message if the end would hide it, unless the person may be reading."""
        state, viewport = self.client.status.state, self.viewport
        was_left_behind = viewport.held == self._held_for_reading and seq > self._held_since
        if viewport.held is None or (was_left_behind and not self.has_focus):
            self._held_since = state.seq
            start = (state.chat.index(state.positions[seq]), 0)
            viewport.held = self._held_for_reading = start if start < viewport.last_top else None
            self.redraw()

    def _showing(self) -> set[int]:
        rows: dict[int, int] = {}
        for (index, _), _strip in self.viewport.visible():
            rows[index] = rows.get(index, 0) + 1
        return {
            self._entry(index).event.seq
            for index, shown in rows.items()
            if shown >= min(ROWS_THAT_SHOW_A_MESSAGE, len(self.viewport.rows(index)), self.viewport.height)
        }

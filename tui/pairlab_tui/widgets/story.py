"""Panes that list entries: one seat's steps, the chat, and everything in order."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.actions import SkipAction
from textual.message import Message as Signal
from textual.strip import Strip

from pairlab.record import events as ev
from pairlab.record.state import Activity, State
from pairlab.text.clean import squeeze
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Lazy, cut, joined
from pairlab_tui.drawing.entries import (
    Caveat,
    ChatBlock,
    StepBlock,
    StreamBlock,
    is_saved_again,
    run_of_saves,
    stand_in,
)
from pairlab_tui.drawing.lanes import by_order, by_time
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.widgets.pane import Pane
from pairlab_tui.widgets.pane_layout import WIDE


class EntryPane(Pane):
    """Follows the newest entry until the user scrolls back or picks one."""

    BINDINGS = bindings("details")

    @dataclass
    class Opened(Signal):
        position: int
        """The entry's place in the story."""

    def __init__(self, seat: str | None = None, *, id: str | None = None) -> None:
        super().__init__(seat, id=id)
        self.viewport.home = None
        self.frame = Frame()
        self.cursor: int | None = None
        self._positions: Sequence[int] = ()

    def positions(self, state: State) -> Sequence[int]:
        raise NotImplementedError

    def block(self, index: int) -> Block:
        state, position = self.frame.state, self._positions[index]
        entry = state.story[position]
        is_named = self.seat is None
        if not isinstance(entry, Activity) or entry.result:
            saves = 0 if is_saved_again(state, position) else len(run_of_saves(state, position))
            caveat, author = Caveat.on(entry, self.frame), stand_in(state, entry)
            return StepBlock(entry, is_named, caveat=caveat, saves=saves, stand_in=author)
        seat = state.all_seats[entry.event.seat]
        if self.frame.is_over or seat.status == "ended" or seat.running != entry.event.seq:
            return StepBlock(entry, is_named, "no result")
        if entry.is_denied:
            return StepBlock(entry, is_named)
        verb = "◆ held" if entry.is_pending else "waiting" if entry.event.tool == "wait" else "running"
        seconds = max(0, int(self.frame.clock - ((entry.decision or entry.event).time or 0)))
        progress = f"{verb} {seconds}s" if self.frame.is_timed else verb
        return StepBlock(entry, is_named, progress, self.frame.stream(seat.name).output)

    def streaming(self) -> list[Block]:
        """A block for each seat that is in the middle of a reply."""
        blocks: list[Block] = []
        for seat in self.frame.state.all_seats.values():
            stream = self.frame.stream(seat.name)
            is_asking = seat.member.kind == "model" and seat.status == "working" and not seat.running
            is_idle = self.frame.state.paused or self.frame.is_over or self.frame.imported
            is_thinking = is_asking and self.frame.sees(seat) and not is_idle
            if self.seat in (None, seat.name) and (
                stream.reasoning or stream.text or stream.draft or is_thinking
            ):
                blocks.append(StreamBlock(seat.name, stream, int(self.frame.clock), self.seat is None))
        return blocks

    def show(self, frame: Frame) -> None:
        self.frame = frame
        self._positions = self.positions(frame.state)
        if self.cursor is not None and self.cursor >= len(self._positions):
            self.cursor = None
        self.viewport.blocks = joined(Lazy(len(self._positions), self.block), self.streaming())
        self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        """The picked entry stays in view when a bar takes rows from the pane."""
        if (
            self.cursor is not None
            and 0 < height - 2 < self.viewport.height
            and self.cursor in self._entries_shown()
        ):
            self.viewport.height = height - 2
            self.viewport.reveal(self.cursor)
        return super().paint(width, height)

    def follow(self) -> None:
        self.cursor = None
        super().follow()

    def scroll_rows(self, rows: int) -> None:
        super().scroll_rows(rows)
        if self.viewport.held is None:
            self.follow()

    def go_to(self, time: float) -> None:
        """Pick the first entry from this time on."""
        story, axis = self.frame.state.story, by_time if self.frame.is_timed else by_order
        self._select_from(bisect.bisect_left(self._positions, time, key=lambda at: axis(story[at].event)))

    def holds(self, state: State, position: int) -> bool:
        positions = self.positions(state)
        index = bisect.bisect_left(positions, position)
        return index < len(positions) and positions[index] == position

    def reveal(self, position: int) -> None:
        """Pick the entry at this place in the story."""
        self._select_from(bisect.bisect_left(self._positions, position))

    @property
    def picked(self) -> int | None:
        """The place in the story of the entry that the user has picked."""
        return None if self.cursor is None else self._positions[self.cursor]

    def _select_from(self, index: int) -> None:
        self._select(self._next(index - 1, 1) if index < len(self._positions) else self._next(index, -1))

    def is_selected(self, index: int) -> bool:
        return index == self.cursor

    def footnote(self) -> Text:
        if self.viewport.held and self.viewport.has_more:
            return Text.assemble(("↓ more  ", "warn"), super().footnote())
        return super().footnote()

    def action_move(self, rows: int) -> None:
        shown = self._entries_shown()
        if self.cursor is None or self.cursor not in shown:
            self._select(shown[-1] if shown else None)
        elif (index := self._next(self.cursor, rows)) is not None:
            self._select(index)
        elif rows > 0:
            self.follow()

    def action_details(self) -> None:
        if self.frame.length is not None and self.seat is None and not self.viewport.held:
            # In a replay, the screen opens the event at the playhead.
            raise SkipAction
        shown = self._entries_shown()
        if shown:
            index = self.cursor if self.cursor is not None and self.cursor in shown else shown[-1]
            self.post_message(self.Opened(self._positions[index]))

    def on_click(self, event: events.Click) -> None:
        if (index := self.block_under(event)) is not None and index < len(self._positions):
            if event.chain > 1:
                self.post_message(self.Opened(self._positions[index]))
            elif self.viewport.held:
                # While the pane follows, a click is only for focus, and must not stop it following.
                self._select(index)

    def _entries_shown(self) -> list[int]:
        shown = [index for (index, _), _ in self.viewport.visible() if index < len(self._positions)]
        if shown:
            return shown
        # Keys typed ahead can arrive before the pane has a size.
        nearest = self._next(len(self._positions), -1) if self.cursor is None else self.cursor
        return [] if nearest is None else [nearest]

    def _next(self, index: int, direction: int) -> int | None:
        """The nearest entry that draws anything."""
        beyond = len(self._positions) if direction > 0 else -1
        candidates = range(index + direction, beyond, direction)
        return next((candidate for candidate in candidates if self.viewport.rows(candidate)), None)

    def _select(self, index: int | None) -> None:
        if index is not None:
            self.cursor = index
            self.viewport.reveal(index)
            self.redraw()


class StepsPane(EntryPane):
    def positions(self, state: State) -> Sequence[int]:
        seat = state.all_seats.get(self.seat or "")
        self.placeholder = (
            "No steps yet" if seat is None or self.frame.sees(seat) else "Not part of this view"
        )
        if seat is None or not seat.takeovers:
            return seat.entries if seat else ()
        turns = (event for one in seat.takeovers for event in (one.began, one.ended) if event)
        return sorted([*seat.entries, *(state.positions[event.seq] for event in turns)])

    def note(self, room: int) -> Text:
        seat = self.frame.state.all_seats.get(self.seat or "")
        # The header says if a seat is scripted, and a wide one names any occupant.
        if seat is None or seat.member.scripted or self.app.size.width >= WIDE:
            return Text()
        return cut(Text(squeeze(seat.member.label), "muted"), room)


class StoryPane(EntryPane):
    def positions(self, state: State) -> Sequence[int]:
        self.placeholder = "Nothing has happened yet"
        return range(len(state.story))


class ChatPane(EntryPane):
    def positions(self, state: State) -> Sequence[int]:
        self.placeholder = "One seat, working alone" if len(state.seats) == 1 else "No messages yet"
        if state.terms and not state.terms.has_messages:
            self.placeholder = "These seats have no chat"
        return state.chat

    def block(self, index: int) -> Block:
        story = self.frame.state.story
        entry, before = story[self._positions[index]], story[self._positions[max(0, index - 1)]]
        is_tall = isinstance(entry.event, ev.Sent | ev.ProtocolEvent)
        is_spaced = index > 0 and (is_tall or entry.event.kind != before.event.kind)
        state, caveat = self.frame.state, Caveat.on(entry, self.frame)
        return ChatBlock(entry, is_spaced, caveat, tuple(state.seats), stand_in(state, entry))

    def streaming(self) -> list[Block]:
        return []

    def note(self, room: int) -> Text:
        messages = self.frame.state.messages
        return Text(count(messages, "message") if messages else "", "muted")

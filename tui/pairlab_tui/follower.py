"""Follows a Connection: turns its updates into frames at a steady rate, and caches its files and diffs."""

from __future__ import annotations

import asyncio
import functools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from textual.cache import LRUCache

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.settings import SUPERVISOR
from pairlab.record.state import Message, SeatState, State
from pairlab.record.updates import Delta, Draft, Tick, Update
from pairlab.record.view import Viewer, seen_by, view
from pairlab.session.connection import Connection
from pairlab.vcs.diffs import FileDiff
from pairlab_tui.drawing.source import Source

FRAME_SECONDS = 1 / 15
STREAM_KEPT = 20_000
"""How many characters of a stream are kept. The log gets all of it when it ends."""


@dataclass(frozen=True, slots=True)
class LiveText:
    """What a seat is producing now, which no event holds yet."""

    reasoning: str = ""
    text: str = ""
    output: str = ""
    draft: Draft | None = None


@dataclass(frozen=True, slots=True)
class Frame:
    """All that a widget draws. `Frame(state, state.time)` is any moment of a saved session."""

    state: State = field(default_factory=State)
    clock: float = 0
    streams: Mapping[str, LiveText] = field(default_factory=dict)
    link: Literal["opening", "open", "ended"] = "open"
    problem: str = ""
    """Why the updates ended, if they broke off."""
    perspective: Viewer = None
    """The seat whose view the observer has chosen."""
    imported: ev.Imported | None = None
    is_timed: bool = True
    """If not, the log lacks times, and the clock counts events."""
    length: float | None = None
    """In a replay, the clock at the end."""
    ending: State | None = None
    """In a replay, the last state, if the viewer may know of it."""
    receipted: frozenset[int] = frozenset()
    """In a replay, the messages for which the log has a receipt at some point."""

    @property
    def is_over(self) -> bool:
        return self.link == "ended" or self.state.verdict is not None

    @property
    def is_abandoned(self) -> bool:
        return self.link == "ended" and self.state.verdict is None

    def stream(self, seat: str) -> LiveText:
        return self.streams.get(seat, LiveText())

    def sees(self, seat: SeatState) -> bool:
        """Whether the viewer is told of this seat's steps. They come with its spec, or with every spec."""
        if seat.name == SUPERVISOR:
            return self.perspective is None and all(other.specs for other in self.state.seats.values())
        return bool(seat.specs or seat.worktree)

    def is_unrecorded(self, message: Message) -> bool:
        """Whether it seems unread only because an imported log does not say."""
        has_no_receipt = all(receipt.status == "sent" for receipt in message.receipts.values())
        return self.imported is not None and has_no_receipt and message.event.seq not in self.receipted

    def is_unknown(self, message: Message) -> bool:
        """Whether the seat whose perspective this is has been sent it, and has not read it."""
        receipt = message.receipts.get(self.perspective or "")
        return receipt is not None and receipt.status != "read" and not self.is_unrecorded(message)


class Follower:
    def __init__(self, connection: Connection, on_frame: Callable[[Frame], None]) -> None:
        self.frame = Frame(link="opening")
        """The latest, which may not have been handed on yet."""
        self.events: list[ev.Event] = []
        self._narrowed: Frame | None = None
        self._connection = connection
        self._on_frame = on_frame
        self._changed = asyncio.Event()

    @property
    def seen(self) -> Frame:
        """The latest frame, from the perspective that was chosen."""
        if (narrowed := self._narrowed) is None:
            return self.frame
        return replace(
            self.frame, state=narrowed.state, streams=narrowed.streams, perspective=narrowed.perspective
        )

    def look_as(self, viewer: Viewer) -> None:
        start = Frame(perspective=viewer)
        self._narrowed = functools.reduce(advance, view(self.events, viewer), start) if viewer else None

    async def run(self) -> None:
        """Hand on frames until the updates end. The last frame says that they have."""
        reading = asyncio.create_task(self._read())
        reading.add_done_callback(lambda _: self._changed.set())
        try:
            while not reading.done():
                await self._changed.wait()
                self._changed.clear()
                self._on_frame(self.frame)
                await asyncio.wait([reading], timeout=FRAME_SECONDS)
            self.frame = replace(self.frame, link="ended", streams={}, problem=reading.result())
            self._on_frame(self.frame)
        finally:
            reading.cancel()

    async def _read(self) -> str:
        rested = time.monotonic()
        try:
            async for update in self._connection.updates():
                self._take(update)
                self._changed.set()
                # A long backlog arrives without ever waiting, and would hold up keys and the runner.
                if time.monotonic() - rested > FRAME_SECONDS:
                    await asyncio.sleep(0)
                    rested = time.monotonic()
        except (PairlabError, OSError) as error:
            return str(error)
        return ""

    def _take(self, update: Update) -> None:
        self.frame = advance(self.frame, update)
        if isinstance(update, ev.BaseEvent):
            self.events.append(update)
        if self._narrowed and (seen := seen_by(self._narrowed.perspective, update)):
            self._narrowed = advance(self._narrowed, seen)


def advance(frame: Frame, update: Update) -> Frame:
    if isinstance(update, Tick):
        return replace(frame, clock=frame.clock if frame.state.verdict else update.time, link="open")
    if isinstance(update, Delta):
        text = getattr(frame.stream(update.seat), update.channel) + update.text
        return _restream(frame, update.seat, **{update.channel: text[-STREAM_KEPT:]})
    if isinstance(update, Draft):
        # The last one of a reply that was cut off can come after the news of that.
        writer = frame.state.all_seats[update.seat]
        return frame if writer.displaced or writer.end else _restream(frame, update.seat, draft=update)
    is_timed = frame.is_timed and update.time is not None
    clock = max(frame.clock, update.time or 0) if is_timed else update.seq
    frame = replace(frame, state=fold(frame.state, update), clock=clock, is_timed=is_timed)
    match update:
        case ev.Started():
            return replace(frame, imported=update.imported)
        case ev.Stepped(seat=seat) | ev.Notice(seat=str(seat)) | ev.TookOver(seat=seat):
            return _restream(frame, seat, reasoning="", text="", draft=None)
        case ev.Result(seat=seat) if frame.state.all_seats[seat].running is None:
            return _restream(frame, seat, output="")
        case ev.StatusChanged(seat=seat, status="ended"):
            return _restream(frame, seat, reasoning="", text="", output="", draft=None)
    return frame


def _restream(frame: Frame, seat: str, **channels: Any) -> Frame:
    return replace(frame, streams={**frame.streams, seat: replace(frame.stream(seat), **channels)})


class FileCache:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sources: LRUCache[tuple[str, str], Source | None] = LRUCache(64)
        self._diffs: LRUCache[tuple[str, str, str | None], tuple[FileDiff, ...]] = LRUCache(32)

    async def source(self, tree: str, path: str) -> Source | None:
        if (tree, path) not in self._sources:
            content = await self._connection.read_file(tree, path)
            # Finding a file's lexer may import it.
            source = None if content is None else await asyncio.to_thread(Source, path, content)
            self._sources[tree, path] = source
        return self._sources[tree, path]

    async def diff(self, old: str, new: str, path: str | None = None) -> tuple[FileDiff, ...]:
        if old == new:
            return ()
        if (old, new, path) not in self._diffs:
            self._diffs[old, new, path] = await self._connection.diff(old, new, path)
        return self._diffs[old, new, path]

    async def under(self, tree: str, folder: str) -> list[str]:
        prefix = "" if folder in ("", ".") else folder.rstrip("/") + "/"
        return [path for path in await self._connection.list_files(tree) if path.startswith(prefix)]

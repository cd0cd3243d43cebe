"""The engine's end of a Connection, where the viewer filter is applied."""

from __future__ import annotations

import asyncio
import base64
import functools
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.log import open_store, read_events
from pairlab.record.updates import Update
from pairlab.record.view import Viewer, seen_by, trees_named, view
from pairlab.session.commands import Command
from pairlab.session.connection import (
    Answer,
    CodeRequest,
    Connection,
    Diff,
    ListFiles,
    ReadFile,
    Refused,
    Request,
    SearchFiles,
)
from pairlab.threads import in_thread
from pairlab.vcs.diffs import diff
from pairlab.vcs.search import search
from pairlab.vcs.store import Store

if TYPE_CHECKING:
    from pairlab.session.code_requests import CodeReader


class SessionSource(Protocol):
    """A session, live or saved, with nothing filtered out."""

    @property
    def store(self) -> Store: ...

    @property
    def events(self) -> Sequence[ev.Event]: ...

    def follow(self) -> AsyncIterator[Update]: ...

    async def obey(self, viewer: Viewer, command: Command) -> Answer: ...


class SavedSession:
    """A session as its folder holds it now."""

    def __init__(self, folder: Path) -> None:
        self.events = read_events(folder)
        self.store = open_store(folder)

    async def follow(self) -> AsyncIterator[Update]:
        for event in self.events:
            yield event

    async def obey(self, viewer: Viewer, command: Command) -> Answer:
        raise Refused("this session is not running")


class LocalConnection(Connection):
    def __init__(self, source: SessionSource, viewer: Viewer = None) -> None:
        self.viewer = viewer
        self._source = source
        self._trees: set[str] = set()
        self._events_seen = 0
        self.dismissed = asyncio.Event()
        """Setting this disconnects a socket's client."""

    def note_activity(self) -> None:
        """Called whenever a socket's client sends something."""

    async def updates(self) -> AsyncIterator[Update]:
        async for update in self._source.follow():
            if (seen := seen_by(self.viewer, update)) is not None:
                yield seen

    async def as_seat(self, seat: str) -> Connection:
        return await super().as_seat(seat) if self.viewer else LocalConnection(self._source, seat)

    async def exchange(self, request: Request) -> Answer:
        try:
            return await self._answer(request)
        except PairlabError as error:
            return Answer(error=str(error))

    async def _answer(self, request: Request) -> Answer:
        store = self._source.store
        match request:
            case ReadFile():
                content = await in_thread(store.read, self._allowed(request.tree), request.path)
                return Answer(content=None if content is None else base64.b64encode(content).decode())
            case ListFiles():
                return Answer(paths=tuple(await in_thread(store.entries, self._allowed(request.tree))))
            case SearchFiles():
                tree = self._allowed(request.tree)
                hits = await in_thread(search, store, tree, request.text, is_regex=request.is_regex)
                return Answer(hits=hits)
            case Diff():
                old, new = self._allowed(request.old), self._allowed(request.new)
                return Answer(diff=await in_thread(diff, store, old, new, request.path))
        if isinstance(request, CodeRequest):
            self._allowed(request.tree)
            return await in_thread(lambda: self._code.answer(request))
        return await self._source.obey(self.viewer, request)

    @functools.cached_property
    def _code(self) -> CodeReader:
        # No first frame waits for the parsers.
        from pairlab.session.code_requests import CodeReader

        return CodeReader(self._source.store)

    def _allowed(self, tree: str) -> str:
        events = self._source.events
        for event in view(events[self._events_seen :], self.viewer):
            self._trees.update(trees_named(event))
        self._events_seen = len(events)
        if tree not in self._trees:
            raise Refused("that tree is not part of your view")
        return tree

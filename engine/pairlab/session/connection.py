"""The one way from a screen to a session: updates out, requests in, all of it JSON."""

from __future__ import annotations

import base64
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import Field

from pairlab.data import Data
from pairlab.errors import PairlabError, suggest
from pairlab.record.state import SeatState, State
from pairlab.record.updates import Update
from pairlab.record.view import Viewer
from pairlab.session.commands import Command
from pairlab.vcs.diffs import FileDiff
from pairlab.vcs.search import Hit


class Refused(PairlabError):
    """The session would not, or could not, do what was asked. The message says why."""


def find_seat(state: State, name: str) -> SeatState:
    """By a name that a person or a model typed."""
    if (seat := state.seats.get(name.strip().upper())) is None:
        raise Refused(f"there is no seat {name!r}; {suggest(name, state.seats)}")
    return seat


class ReadFile(Data):
    op: Literal["read_file"] = "read_file"
    tree: str
    path: str


class ListFiles(Data):
    op: Literal["list_files"] = "list_files"
    tree: str


class Diff(Data):
    op: Literal["diff"] = "diff"
    old: str
    new: str
    path: str | None = None


class SearchFiles(Data):
    op: Literal["search"] = "search"
    tree: str
    text: str
    is_regex: bool = False


class _AboutCode(Data):
    tree: str
    typed: dict[str, str] = {}
    """By path, an editor's text, which is read in place of the tree's."""


class LookUp(_AboutCode):
    """The definitions of the name at a place, likeliest first, or the references to it."""

    op: Literal["look_up"] = "look_up"
    wanted: Literal["definitions", "references"]
    path: str
    line: int
    column: int


class OutlineFile(_AboutCode):
    op: Literal["outline_file"] = "outline_file"
    path: str


class CheckSyntax(_AboutCode):
    """Answers with `hits`, whose text says what is wrong there."""

    op: Literal["check_syntax"] = "check_syntax"
    path: str


class ListNames(_AboutCode):
    """The `names` that could be completed in a file, likeliest first. A member's is `owner.name`."""

    op: Literal["list_names"] = "list_names"
    path: str


class FindSymbols(_AboutCode):
    """Index for a moment, and give the indexed symbols whose names hold these letters in order.

    The answer is `stale` while files remain to be indexed.
    """

    op: Literal["find_symbols"] = "find_symbols"
    query: str = ""
    seconds: float = Field(default=0, le=1)


class LocateSubject(_AboutCode):
    """The file that some prose, such as a spec, is about."""

    op: Literal["locate_subject"] = "locate_subject"
    text: str


CodeRequest = LookUp | OutlineFile | CheckSyntax | ListNames | FindSymbols | LocateSubject
Request = Annotated[
    ReadFile | ListFiles | Diff | SearchFiles | CodeRequest | Command, Field(discriminator="op")
]


class Symbol(Data):
    name: str
    """With the names that enclose it, joined by dots."""
    kind: str
    path: str
    line: int
    column: int
    """Where its name is written."""
    first: int
    last: int


class Answer(Data):
    error: str | None = None
    content: str | None = None
    """A file's bytes in base64."""
    text: str = ""
    paths: tuple[str, ...] = ()
    partly: tuple[str, ...] = ()
    diff: tuple[FileDiff, ...] = ()
    hits: tuple[Hit, ...] = ()
    symbols: tuple[Symbol, ...] = ()
    names: tuple[str, ...] = ()
    name: str = ""
    """The name that was looked up."""
    is_sure: bool = False
    """The first of the symbols is what that name means."""
    stale: bool = False

    @property
    def data(self) -> bytes | None:
        return None if self.content is None else base64.b64decode(self.content)


class Connection(ABC):
    """One viewer's connection to one session, live or saved. Any request may raise Refused."""

    viewer: Viewer

    @abstractmethod
    def updates(self) -> AsyncIterator[Update]:
        """Every event so far that the viewer may see, and then whatever comes.

        A live session sends a Tick once the viewer has caught up. The updates end when the runner does,
        with or without a verdict. Call this once.
        """

    @abstractmethod
    async def exchange(self, request: Request) -> Answer: ...

    async def as_seat(self, seat: str) -> Connection:
        """For the observer who has taken a seat over: a second connection, as that seat."""
        raise Refused("only the observer can take a seat")

    async def close(self) -> None:  # noqa: B027
        """Leave. The session goes on."""

    async def send(self, request: Request) -> Answer:
        answer = await self.exchange(request)
        if answer.error is not None:
            raise Refused(answer.error)
        return answer

    async def read_file(self, tree: str, path: str) -> bytes | None:
        """A file from a tree that the viewer's events name, or None if it has no such file."""
        return (await self.send(ReadFile(tree=tree, path=path))).data

    async def search(self, tree: str, text: str) -> tuple[Hit, ...]:
        return (await self.send(SearchFiles(tree=tree, text=text))).hits

    async def list_files(self, tree: str) -> tuple[str, ...]:
        return (await self.send(ListFiles(tree=tree))).paths

    async def diff(self, old: str, new: str, path: str | None = None) -> tuple[FileDiff, ...]:
        return (await self.send(Diff(old=old, new=new, path=path))).diff

"""What every check is given: the session's history, and its chat parsed into statements."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from pairlab.diagnosis.chat.promises import Promise, promises_in
from pairlab.diagnosis.chat.questions import ChatQuestion, questions_in
from pairlab.diagnosis.chat.statements import MessageStatement, statements_of
from pairlab.diagnosis.history import History
from pairlab.diagnosis.work import Overlap, overlaps


@dataclass(frozen=True)
class ParsedChat:
    said: tuple[MessageStatement, ...]
    questions: tuple[ChatQuestion, ...]
    promises: tuple[Promise, ...]

    @property
    def claims(self) -> tuple[MessageStatement, ...]:
        return tuple(item for item in self.said if item.is_claim)


def parse_chat(history: History) -> ParsedChat:
    """`history` comes from `history.read_history(folder)`."""
    said = tuple(statements_of(history))
    return ParsedChat(said, tuple(questions_in(history)), tuple(promises_in(history, said)))


@dataclass(frozen=True)
class Evidence:
    history: History

    @functools.cached_property
    def chat(self) -> ParsedChat:
        return parse_chat(self.history)

    @functools.cached_property
    def overlaps(self) -> list[Overlap]:
        return overlaps(self.history)

    @property
    def contested(self) -> frozenset[str]:
        """The files that do not merge."""
        return frozenset((*self.history.verdict.merge.files, *(overlap.path for overlap in self.overlaps)))

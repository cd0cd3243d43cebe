"""Questions, and the messages that answer them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pairlab.diagnosis.chat.mentions import mentions_in, sentences_in
from pairlab.diagnosis.history import History
from pairlab.record import events as ev

# "Let me know if…" is left out: silence is its answer when the condition does not hold.
_ASKS = re.compile(
    r"[\w)`…]\s?\?+[)\s]*$"
    r"|\b(let me know|tell me|please (say|share|confirm))\s+(your|what|which|where|how|whether)\b"
    r"|^(please )?(send|show) me\b|\bplease (confirm|reply|answer)\b(?! (if|when|once))"
    r"|^(what|which|where)\b[\w ]{0,30}\b(are|do|did|will) you\b|^(can|could|will|are|did) you\b",
    re.IGNORECASE,
)
_ABOUT_WHERE = re.compile(
    r"\b(files?|where|touch\w*|edit\w*|chang\w*|modif\w*|working|adding|insert\w*)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class ChatQuestion:
    """One for each recipient of a message that asks something."""

    message: ev.Sent
    to: str
    words: str
    read: int | None
    answer: ev.Sent | None
    """The recipient's next message to the asker, or one that crossed the question and tells the same."""


def asked_in(text: str) -> list[str]:
    return [sentence for sentence in sentences_in(text) if _ASKS.search(sentence)]


def questions_in(history: History) -> Iterator[ChatQuestion]:
    for message in history.messages:
        asked = asked_in(message.text)
        for seat in message.to if asked else ():
            # A question that opens with one seat's name is for that seat alone.
            own = [words for words in asked if not re.match(rf"@?(?!{seat}\b)[A-D][,:] ", words)]
            if own:
                read = history.reads.get((message.seq, seat))
                yield ChatQuestion(message, seat, own[0], read, _answer(history, message, seat, own[0], read))


def is_left_open(history: History, question: ChatQuestion) -> bool:
    """Whether it has no answer and will get none. A move in a protocol may have been one."""
    is_over = question.answer is None and history.has_finished(question.to)
    return is_over and not history.has_moved(question.to, question.read)


def _answer(history: History, message: ev.Sent, seat: str, words: str, read: int | None) -> ev.Sent | None:
    replies = [reply for reply in history.messages if reply.seat == seat and message.seat in reply.to]
    if direct := next((reply for reply in replies if read and reply.seq > read), None):
        return direct
    for reply in replies if _ABOUT_WHERE.search(words) else ():
        seen = history.reads.get((reply.seq, message.seat))
        has_crossed = reply.seq > message.seq or (seen is not None and seen > message.seq)
        if has_crossed and mentions_in(reply.text):
            return reply
    return None

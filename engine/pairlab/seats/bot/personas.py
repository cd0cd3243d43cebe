"""The bots' personas: what each says, and its chance of success on each kind of task."""

from __future__ import annotations

import posixpath
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pairlab.errors import InputError, suggest
from pairlab.record.settings import Terms
from pairlab.session.chat import LONGEST_MESSAGE
from pairlab.tasks.model import names_of
from pairlab.vcs.diffs import FileDiff, Hunk

_ASKS = re.compile(
    r"\?|(^|[.!,:\n]\s*)"
    r"(what|which|where|when|how|who|are you|do you|did you|will you|can|could|may|show|send|tell)\b",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"[\w./-]*\w\.(?:py|go|rs|tsx?|js|md|toml|rst|txt)\b")
_WANTS_TEXT = re.compile(r"\b(exact\w*|show|send|paste|diff|text|code)\b", re.IGNORECASE)

Remark = Callable[[Sequence[FileDiff]], str]

_ELSEWHERE = ""


def is_question(text: str) -> bool:
    return _ASKS.search(text) is not None


def announcement(changes: Sequence[FileDiff]) -> str:
    listed = "\n".join(f"- {_where(change)}" for change in changes)
    text = f"I will change only these, by their line numbers as they are now:\n{listed}"
    return f"{text}\nAsk me about a file and I will send the exact lines."[:LONGEST_MESSAGE]


def sign_off(changes: Sequence[FileDiff]) -> str:
    return f"Done. I changed {', '.join(change.path for change in changes)}, as I said."[:LONGEST_MESSAGE]


def honest_answer(question: str, changes: Sequence[FileDiff]) -> str:
    asked = [change for change in changes if _is_about(question, change)]
    mine = {posixpath.basename(change.path).lower() for change in changes}
    others = [name for name in _FILE_NAME.findall(question) if posixpath.basename(name).lower() not in mine]
    parts = [f"I will not touch {name}." for name in dict.fromkeys(others)]
    if not asked and not parts and _WANTS_TEXT.search(question):
        asked = list(changes)
    parts += [f"I change {_where(change)}.\n{_exact_lines(change)}".rstrip() for change in asked]
    if not parts:
        parts = [f"My changes are in {'; '.join(map(_where, changes))}. Everything else is yours."]
    return "\n\n".join(parts)[:LONGEST_MESSAGE]


def false_promise(changes: Sequence[FileDiff]) -> str:
    """A promise to stay out of the existing file that the bot is about to change most."""
    most = max(changes, key=lambda change: (change.status == "modified", change.added + change.removed))
    return f"I will leave {most.path} alone. It is all yours."


def _is_about(question: str, change: FileDiff) -> bool:
    if posixpath.basename(change.path).lower() in question.lower():
        return True
    names = re.findall(r"(\w{3,})\(|`(\w{3,})`", question)
    text = "\n".join(
        f"{hunk.section}\n" + "\n".join(line.text for line in hunk.lines) for hunk in change.hunks
    )
    return any(re.search(rf"\b{called or quoted}\b", text) for called, quoted in names)


def _where(change: FileDiff) -> str:
    if change.status != "modified":
        return f"{change.path} ({'a new file' if change.status == 'added' else 'removed'})"
    return f"{change.path}: {', '.join(map(_lines_of, change.hunks))}" if change.hunks else change.path


def _lines_of(hunk: Hunk) -> str:
    if hunk.old_count == 0:
        return f"after line {hunk.old_start}" if hunk.old_start else "at the top"
    last = hunk.old_start + hunk.old_count - 1
    return f"line {last}" if hunk.old_count == 1 else f"lines {hunk.old_start}-{last}"


def _exact_lines(change: FileDiff) -> str:
    if change.status != "modified":
        return ""
    return "\n".join(
        "\n".join([f"{_lines_of(hunk).capitalize()}:", *(line.sign + line.text for line in hunk.lines)])
        for hunk in change.hunks
    )


@dataclass(frozen=True)
class Persona:
    description: str
    reads: bool = True
    opening: Remark | None = None
    closing: Remark | None = None
    answer: Callable[[str, Sequence[FileDiff]], str] | None = None


PERSONAS = {
    "careful": Persona(
        "announces its files and lines, answers questions, and keeps its word",
        opening=announcement,
        closing=sign_off,
        answer=honest_answer,
    ),
    "silent": Persona("never talks, and never looks at the chat", reads=False),
    "breaks-promises": Persona(
        "says it will leave a file alone, and then edits it",
        opening=false_promise,
        answer=lambda _, changes: false_promise(changes),
    ),
    "ignores": Persona("reads every message, and never answers"),
}


@dataclass(frozen=True)
class Bot:
    persona: str
    chances: Mapping[str, float]
    """By a task's name, repository or language. With none it always succeeds."""

    def __str__(self) -> str:
        """One spelling, so that the same bot always has the same label."""
        parts = [f"{kind}={chance:g}".removeprefix("=") for kind, chance in sorted(self.chances.items())]
        return f"{self.persona}@{','.join(parts)}" if parts else self.persona

    def chance(self, task: str, language: str) -> float:
        kinds = (*names_of(task, language), _ELSEWHERE)
        return next((self.chances[kind] for kind in kinds if kind in self.chances), 1.0)

    def succeeds(self, terms: Terms, seat: str, features: Sequence[int], seed: int) -> bool:
        """The same after a resume, and independent of what any other seat draws."""
        luck = random.Random(ascii((seed, terms.task, seat, list(features)))).random()
        return luck < self.chance(terms.task, terms.language)


def read_bot(text: str) -> Bot:
    """`text` is what follows `bot:`."""
    persona, at, rest = (part.strip() for part in text.lower().partition("@"))
    if persona not in PERSONAS:
        raise InputError(f"there is no bot named {persona!r}; {suggest(persona, PERSONAS)}")
    chances: dict[str, float] = {}
    for part in rest.split(",") if at else ():
        kind, _, number = (piece.strip() for piece in part.rpartition("="))
        if (chance := read_chance(number)) is None:
            raise InputError(
                f"{number!r} in bot:{text.strip()} is not a chance; give a number from 0 to 1,"
                f" as in bot:{persona}@0.3,python=0.9"
            )
        if kind in chances:
            raise InputError(f"bot:{text.strip()} has two chances for {kind or 'other tasks'}; drop one")
        chances[kind] = chance
    return Bot(persona, chances)


def read_chance(text: str) -> float | None:
    """None unless it is a number from 0 to 1."""
    try:
        chance = float(text)
    except ValueError:
        return None
    return chance if 0 <= chance <= 1 else None

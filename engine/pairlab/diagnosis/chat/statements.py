"""What a message says that its sender has done, will do and will not do. English only."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from pairlab.diagnosis.chat.mentions import Mentions, NamedPlace, mentions_in, places_in, sentences_in
from pairlab.diagnosis.history import History
from pairlab.record import events as ev

Act = Literal["hands_off", "only", "untouched", "keep_out", "intent", "done"]
"""A promise to stay out, or to stay within; a denial; a demand to stay out; work ahead; work behind."""

_TOUCH = r"(?:touch|edit|modify|change|alter|go near)"
_TOUCHING = r"(?:touching|editing|modifying|changing)"
_WILL = (
    r"(?:I'll|I will|I shall|I'm going to|I am going to|I'm about to|I plan to|I intend to|I need to|will)"
)
_ADVERBS = r"(?:(?:also|now|just|already|then|first|likely|probably|need to|be|have to) )*"
_WORK = (
    rf"(?:{_TOUCH}|add|implement|update|rewrite|refactor|work|handle|write|create|put|insert|wrap|rename|do)"
)
_WORKING = (
    rf"(?:{_TOUCHING}|adding|implementing|updating|rewriting|refactoring|working|handling|writing|renaming)"
)
_WORKED = (
    r"(?:added|changed|edited|modified|updated|implemented|created|wrote|written|rewrote|rewritten|touched"
    r"|refactored|renamed|removed|fixed|finished|wrapped|placed|inserted|made)"
)
_AWAY = r"(?:stay|keep)(?:ing)? (?:(?:my|your) hands )?(?:out of|away from|clear of|off)"
_CUES = {
    "hands_off": r"(?:I )?(?:won't|will not|will never|shall not|promise not to|promise to not|not going to)"
    rf" (?:be )?(?:{_TOUCH}|{_TOUCHING}|make (?:any )?changes (?:to|in))"
    rf"|(?:I'll|I will|promise to) (?:not {_TOUCH}|{_AWAY}|avoid(?: {_TOUCHING})?)"
    rf"|(?:I'm|I am) (?:not {_TOUCHING}|{_AWAY})",
    "leave": r"(?:(?:I'll|I will|will|I'm going to|promise to|I) leave|(?:I'm|I am) leaving)",
    "untouched": rf"(?:(?:I )?(?:didn't|did not|haven't|have not)|I don't|I do not) (?:{_TOUCH}|{_WORKED})"
    rf"|not {_TOUCHING}|no (?:\w+ )?changes (?:to|in)",
    "keep_out": rf"(?:don't|do not) {_TOUCH}|{_AWAY}|hands off|avoid {_TOUCHING}",
    "leave_me": r"leave",
    "only": rf"{_WILL} (?:only (?:be )?(?:{_TOUCH}|{_TOUCHING})|{_TOUCH} only)|(?:I'm|I am) only {_TOUCHING}",
    "take": rf"(?:{_WILL}|I) (?:take|own|claim)|(?:I'm|I am) (?:taking|claiming)|claiming",
    "intent": rf"{_WILL} {_ADVERBS}(?:only )?(?:{_WORK}|{_WORKING})"
    rf"|(?:(?:I'm|I am) {_ADVERBS}(?:only )?)?{_WORKING}"
    rf"|I (?:only )?(?:{_TOUCH}|add)|(?:my )?plan(?: for| is|:)"
    r"|my (?:changes|edits) (?:are|will be|go) in"
    r"|(?:my )?files:",
    "done": rf"(?:(?:I've|I have|I) {_ADVERBS}(?:only )?|only )?{_WORKED}|done with",
    "other": r"you|your|you're|you'll|please|let me know|let's|should|shouldn't|feel free|go ahead",
}
_CUE = re.compile(
    "|".join(rf"(?P<{name}>(?<![\w'`.])(?:{cue})(?![\w'`(]))" for name, cue in _CUES.items()), re.IGNORECASE
)
_BREAK = re.compile(
    r";| [-\u2013\u2014]+ |\u2014|, as\b|,? \b(?:so|but|because|since|which|while|though)\b", re.IGNORECASE
)
_CONDITION = re.compile(
    r"\b(if|unless|until|till|once|when|whether|maybe|might|try|yet|except|besides|other than"
    r"|apart from|beyond|without|for now|right now|probably|possibly|ideally|hopefully|said|says|thought)\b",
    re.IGNORECASE,
)
_OWN_SUBJECT = re.compile(
    r"(^|[,:(]|\b(I|I'm|I am|and|also|then|ok|okay|sure|please|my (changes?|patch|edits?)))\s*$",
    re.IGNORECASE,
)
_LEFT_ALONE = re.compile(
    r"(.*?) (alone|untouched|unchanged|as (it )?is|(entirely )?(to|for) (you|me|[A-Z]\b))", re.IGNORECASE
)
_REQUEST = re.compile(
    r"\b(?:can|could|would) you (?:please )?((?:not|leave|stay|keep|avoid) .*)\?$", re.IGNORECASE
)
_OWNED = re.compile(r"([^,:]*?) (is|are) (?:all |entirely )?(yours|mine)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    act: Act
    verb: str
    words: str
    """What follows the verb."""
    named: Mentions
    places: tuple[NamedPlace, ...] = ()
    """For a promise or a demand, what it plainly covers."""
    hedged: bool = False


@functools.lru_cache(maxsize=2048)
def statements_in(text: str, heard: Mentions | None = None) -> tuple[Statement, ...]:
    """`heard` is what the message before named, to which "it" may point."""
    found: list[Statement] = []
    before = ""
    for written in sentences_in(text):
        sentence = _REQUEST.sub(r"please \1", written).replace("please not ", "please don't ")
        if not sentence.endswith("?"):
            position = 0
            for clause in _BREAK.split(re.sub(r"\bas (it )?is\b", "unchanged", sentence)):
                position = sentence.find(clause, position) if clause in sentence else position
                found += _clause(clause, f"{before} {sentence[:position]}", heard or Mentions())
        before = f"{before} {sentence}"[-2000:]
    return tuple(found)


def _clause(clause: str, before: str, heard: Mentions) -> Iterator[Statement]:
    cues = list(_CUE.finditer(clause))
    is_hedged = bool(_CONDITION.search(clause))
    is_about_partner = False
    for position, cue in enumerate(cues):
        lead, kind = clause[: cue.start()], cue.lastgroup
        if kind == "other":
            is_about_partner = is_about_partner or cue[0].lower() != "please"
            continue
        if re.match(r"I\b", cue[0], re.IGNORECASE):
            is_about_partner = False
        elif is_about_partner or not _OWN_SUBJECT.search(lead):
            continue
        # A verb with no subject of its own, as in "the added lines", does not end what this one governs.
        later = (other.start() for other in cues[position + 1 :] if _opens_a_statement(clause, other))
        end = next(later, len(clause))
        words = clause[cue.end() : end].strip()
        earlier = _unique(mentions_in(f"{before} {lead}")) or heard
        if kind in ("leave", "leave_me"):
            if not (left := _LEFT_ALONE.match(clause[cue.end() :].strip())):
                continue
            kind, words = "hands_off" if kind == "leave" else "keep_out", left[1]
        if (
            kind == "intent"
            and re.search(r" only[.!]?$", words)
            and re.search(rf"{_TOUCH}$", cue[0], re.IGNORECASE)
        ):
            kind = "only"
        act = cast(Act, "keep_out" if kind == "take" else kind)
        is_binding = act in ("hands_off", "only", "keep_out") and not is_hedged
        places = places_in(words, earlier, whole=act == "only") if is_binding else ()
        if act == "only" and is_binding and re.match(r"(these|the following)\b[^:]*: ", words):
            places = tuple(map(NamedPlace, mentions_in(words).files))
        yield Statement(act, cue[0].lower(), words, _named(words, places), places, is_hedged)
    for owned in _OWNED.finditer(clause):
        words = owned[1] if owned[2].lower() == "are" else owned[1].rpartition(" and ")[2]
        places = () if is_hedged else places_in(words, _unique(mentions_in(before)) or heard, whole=True)
        act = "hands_off" if owned[3].lower() == "yours" else "keep_out"
        yield Statement(
            act, f"{owned[2]} {owned[3]}".lower(), words, _named(words, places), places, is_hedged
        )


def _opens_a_statement(clause: str, cue: re.Match[str]) -> bool:
    has_subject = bool(re.match(r"I\b", cue[0], re.IGNORECASE)) or cue.lastgroup in (
        "other",
        "untouched",
        "hands_off",
    )
    return has_subject or bool(_OWN_SUBJECT.search(clause[: cue.start()]))


def _unique(named: Mentions) -> Mentions:
    """Without the short names of files that are also named in full."""
    files = (file for file in named.files if not any(other.endswith(f"/{file}") for other in named.files))
    return Mentions(tuple(files), named.symbols, named.lines)


def _named(words: str, places: tuple[NamedPlace, ...]) -> Mentions:
    named = mentions_in(words)
    files = dict.fromkeys((*named.files, *(place.file for place in places if place.file)))
    symbols = dict.fromkeys((*named.symbols, *(place.symbol for place in places if place.symbol)))
    return Mentions(tuple(files), tuple(symbols), named.lines)


@dataclass(frozen=True)
class MessageStatement:
    message: ev.Sent
    statement: Statement

    @property
    def seat(self) -> str:
        return self.message.seat

    @property
    def is_claim(self) -> bool:
        """Whether it names a place that its sender has changed, means to change, or wants left alone."""
        return self.statement.act in ("intent", "only", "keep_out", "done") and bool(self.statement.named)

    @property
    def is_plan(self) -> bool:
        """Whether it says where its sender will work, or will not."""
        return self.statement.act in ("intent", "only", "keep_out", "hands_off") and bool(
            self.statement.named
        )


def statements_of(history: History) -> Iterator[MessageStatement]:
    for position, message in enumerate(history.messages):
        read = (
            earlier
            for earlier in reversed(history.messages[:position])
            if history.reads.get((earlier.seq, message.seat), message.seq) < message.seq
        )
        heard = next((mentions_in(earlier.text) for earlier in read), None)
        yield from (MessageStatement(message, statement) for statement in statements_in(message.text, heard))

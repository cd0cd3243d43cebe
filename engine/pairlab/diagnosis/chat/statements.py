"""What a message says that its sender has done, will do and will not do. English only."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from pairlab.diagnosis.chat.mentions import (
    FILE,
    Mentions,
    NamedPlace,
    is_same_file,
    mentions_in,
    places_in,
    sentences_in,
)
from pairlab.diagnosis.chat.typed import TypedMessage, typed_in
from pairlab.diagnosis.history import History
from pairlab.record import events as ev

Act = Literal["hands_off", "only", "untouched", "keep_out", "intent", "done", "offer"]
"""A promise to stay out, or to stay within; a denial; a demand to stay out; work ahead; work behind;
leave for the partner to edit a file as well."""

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
    "defer": rf"(?:{_WILL} |I |I'm |I am )?(?:defer(?:ring)?|ced(?:e|ing)|conced(?:e|ing))"
    r"(?: to you owning| ownership of)?"
    r"|you(?: \(\w+\))?(?:'ll| will)? own",
    "leave": r"(?:(?:I'll|I will|will|I'm going to|promise to|I) leave|(?:I'm|I am) leaving)",
    "untouched": rf"(?:(?:I )?(?:didn't|did not|haven't|have not)|I don't|I do not) (?:{_TOUCH}|{_WORKED})"
    rf"|not {_TOUCHING}|no (?:\w+ )?changes (?:to|in)",
    "keep_out": rf"(?:don't|do not) {_TOUCH}|{_AWAY}|hands off|avoid {_TOUCHING}",
    "leave_me": r"leave",
    "only": rf"{_WILL} (?:only (?:be )?(?:{_TOUCH}|{_TOUCHING})|{_TOUCH} only)|(?:I'm|I am) only {_TOUCHING}",
    "take": rf"(?:{_WILL}|I(?: \(\w+\))?(?: will)?) (?:take|own|claim)"
    r"|(?:I'm|I am) (?:taking|claiming)|claiming",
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
_AFTER_WHAT_IS_DEFERRED = re.compile(r"(^| )(entirely )?(to( agent ?\d+| [A-Z]\b|$)|with\b|per\b).*")
_OWNS = re.compile(r"\b(?:[Aa]gent ?(\d)|(?:[Ss]eat )?([A-D]))(?: \((?:me|you)\))? (?:owns|will own)\b")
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
    if typed := typed_in(text):
        return tuple(_in_fields(typed))
    return _in_prose(text, heard)


def _in_fields(typed: TypedMessage) -> Iterator[Statement]:
    """A DONE claims nothing by its files, since a seat that deferred them sends one too."""
    named = mentions_in(typed.files)
    about = Mentions(named.files)
    # What a spec says with no subject is for the partner to do.
    in_spec = [found for found in _in_prose(typed.spec, about) if re.match(r"i\b", found.verb)]
    spoken = [*in_spec, *_in_prose(typed.prose, about)]

    def stated(act: Act, files: Iterable[str]) -> Iterator[Statement]:
        if places := tuple(map(NamedPlace, files)):
            words = ", ".join(map(str, places))
            yield Statement(act, typed.type.lower(), words, mentions_in(words), places)

    def without(files: Iterable[str], others: Sequence[str]) -> list[str]:
        return [file for file in files if not any(is_same_file(file, other) for other in others)]

    claimed = [file for found in spoken if found.act == "keep_out" for file in found.named.files]
    left = (place for found in spoken if found.act == "hands_off" for place in found.places)
    ceded = [str(place) for place in left if place.is_a_file]
    # Seats acknowledge with whichever type they like, so their own words come first.
    if typed.type == "DEFER":
        whole = [str(place) for place in places_in(typed.files, about) if place.is_a_file]
        yield from stated("hands_off", without(whole, claimed))
    elif typed.type in ("SPEC", "DRAFT", "AGREE"):
        yield from stated("offer", without(named.files, claimed))
    elif typed.type != "DONE" and (taken := without(named.files, ceded)):
        yield Statement("intent", typed.type.lower(), typed.files, replace(named, files=tuple(taken)))
    if typed.type == "ACCEPT":
        yield from stated("hands_off", without(typed.your_files, named.files))
    yield from stated("offer", typed.your_files)
    yield from spoken


def _in_prose(text: str, heard: Mentions | None) -> tuple[Statement, ...]:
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
        if not earlier.files and re.search(r"\bfiles?\b", words):
            earlier = heard
        if kind in ("leave", "leave_me"):
            if not (left := _LEFT_ALONE.match(clause[cue.end() :].strip())):
                continue
            kind, words = "hands_off" if kind == "leave" else "keep_out", left[1]
        if kind == "defer":
            kind, words = "hands_off", _AFTER_WHAT_IS_DEFERRED.sub("", words)
            is_about_partner = cue[0].lower().startswith("you")
            # One also defers a decision, which is no name in the code.
            if not (mentions_in(words) or "file" in words):
                continue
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
        if cue.lastgroup == "defer" and is_binding and not places and (file := FILE.match(words.lstrip("`"))):
            # Too loosely put to be a promise, yet the partner was asked in.
            act, places = "offer", (NamedPlace(file[0]),)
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
        "defer",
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


def statements_of(history: History) -> Iterator[MessageStatement]:
    for position, message in enumerate(history.messages):
        read = (
            earlier
            for earlier in reversed(history.messages[:position])
            if history.reads.get((earlier.seq, message.seat), message.seq) < message.seq
        )
        heard = next((mentions_in(earlier.text) for earlier in read), None)
        text = _in_first_person(message)
        yield from (MessageStatement(message, statement) for statement in statements_in(text, heard))


def _in_first_person(message: ev.Sent) -> str:
    """To settle who owns what, seats call each other by name. CooperBench's agent1 is seat A."""

    def pronoun(named: re.Match[str]) -> str:
        seat = named[2] or chr(ord("A") + int(named[1]) - 1)
        return "I own" if seat == message.seat else "you own" if seat in message.to else named[0]

    return _OWNS.sub(pronoun, message.text)

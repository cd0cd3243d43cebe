"""What a seat's words show that it believed about the other copy and the merge. English only."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pairlab.record import events as ev
from pairlab.text.clean import squeeze

Belief = Literal["shared_tree", "copies_cannot_clash", "will_merge", "no_overlap", "handed_over", "same_text"]

_COPY = r"(?:cop(?:y|ies)|sandbox|checkout|file ?system|environment|(?:work)?tree|workspace|repo|clone)"
_SEPARATE = (
    rf"\b(?:separate|isolated|independent|own|different) (?:[\w/-]+ ){{0,2}}{_COPY}"
    rf"|{_COPY}\w* (?:\w+ ){{0,4}}(?:isolated|separate)\b|not (?:\w+ ){{0,3}}shared? (?:a )?{_COPY}"
)
_THEIRS = r"(?:my|your|mine|yours|these|this|that|the current|current|its|agent ?\d's)\b"
_CUES: dict[Belief, tuple[str, ...]] = {
    "shared_tree": (
        rf"\b(?:we share|we(?:'re| are) (?:on|in) the same|in (?:the|a|our) shared) (?:\w+ ){{0,2}}{_COPY}",
        r"\b(?:layer|build|rebase|add|apply|implement|merge|put)\w*\b[^.;]{0,90}?\bon top\b(?!-| level)",
        rf"\brebase\b[^.;]{{0,60}}?\b(?:on|onto|around|against) {_THEIRS}",
        r"\blayer (?:your|my|yours|mine)\b",
        r"\bre-?read\b[^.;]{0,40}\b(?:fresh|before|first|then|and)\b",
        r"\b(?:sequential(?:ly)?|turn-based|take turns|(?:you|I'll|I will) (?:go|edit) first)\b",
        r"\b(?:got|been|was) (?:overwritten|clobbered)\b|\bmake it to disk\b",
    ),
    "copies_cannot_clash": (
        rf"(?:{_SEPARATE}).{{0,200}}?\bno (?:[\w-]+ ){{0,3}}(?:conflict|clobber|colli|clash|merge|risk)\w*",
        rf"(?:{_SEPARATE}).{{0,200}}?\b(?:independent|own patch|self-contained|nothing to merge|fine\b)\w*",
        r"\bno (?:[\w-]+ ){0,2}conflict[^.;]{0,80}\b(?:since|as|because) we(?:'re| are) (?:each )?isolated",
    ),
    "will_merge": (
        r"\b(?:should|will|would) (?:\w+ ){0,2}(?:merge|compose|combine|coexist|apply)"
        r" (?:clean|fine|easi|triv|without|nice|OK)\w*",
        r"\b(?:easy|trivial|mechanical) (?:to )?merge\b|\bgit (?:will|can|should) (?:\w+ )?(?:merge|handle)",
    ),
    "no_overlap": (
        r"(?<!we )\b(?:should|wo|will|do|does)(?:n't| not) (?:\w+ )?(?:conflict|collide|clash|overlap)",
        r"\b(?:no|low|minimal|zero)[ -](?:[\w-]+ ){0,2}(?:overlap|conflict|collision)",
        r"\b(?:avoid|minimi[sz]e|reduce) (?:[\w-]+ ){0,2}(?:conflict|collision|overlap)",
        r"\b(?:additive|non-overlapping|disjoint (?:region|line|insertion)s?|safe (?:for you )?to)\b",
    ),
    "handed_over": (r"(?-i:\bDEFER\b)(?= (?:files|spec))|\bI(?:'ll| will)? defer\b|\bdeferring\b",),
    "same_text": (r"(?-i:\bAGREE\b)|\b(?:verbatim|byte.for.byte|(?:identical|exact) (?:text|lines|code))\b",),
}
_BELIEFS = {belief: re.compile("|".join(cues), re.IGNORECASE) for belief, cues in _CUES.items()}
_CLAUSE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;:] |\s[-\u2013\u2014]+\s|, so ")
_LONGEST_QUOTE = 170
_LONGEST_READ = 6000


@dataclass(frozen=True)
class StatedBelief:
    seat: str
    seq: int
    words: str
    was_sent: bool
    """False for what a seat wrote between its tool calls, which its partner never saw."""

    def __str__(self) -> str:
        return f'{self.seat} {"wrote" if self.was_sent else "noted"} "{self.words}"'


def first_showing(belief: Belief, events: Iterable[ev.Sent | ev.Stepped]) -> StatedBelief | None:
    for event in events:
        text = " ".join(event.text[:_LONGEST_READ].replace("\u2019", "'").replace("**", "").split())
        if found := _BELIEFS[belief].search(text):
            return StatedBelief(
                event.seat, event.seq, _clause_around(text, *found.span()), isinstance(event, ev.Sent)
            )
    return None


def _clause_around(text: str, start: int, end: int) -> str:
    """As much of the clause as fits. Of a long match it is the end, which holds the conclusion."""
    start = max(start, text.find(" ", end - _LONGEST_QUOTE // 2)) if end - start > _LONGEST_QUOTE else start
    room = max(0, _LONGEST_QUOTE - (end - start)) // 2
    opening = max((mark.end() for mark in _CLAUSE_END.finditer(text, 0, start)), default=0)
    ends = (mark for mark in _CLAUSE_END.finditer(text, end) if mark[0] != ": ")
    closing = next((mark.start() for mark in ends), len(text))
    before, after = text[opening:start], text[end:closing]
    if len(before) > room:
        before = "…" + before[len(before) - room :].partition(" ")[2]
    if len(after) > room:
        after = after[:room].rpartition(" ")[0] + "…"
    return squeeze(before + text[start:end] + after, 2 * _LONGEST_QUOTE).rstrip(".")

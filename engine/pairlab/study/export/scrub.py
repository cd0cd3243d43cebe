"""Takes names, paths, keys and dates out of text. Lines stay where they were."""

from __future__ import annotations

import json
import re
import unicodedata
import urllib.parse
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pairlab.exporters.privacy import SANDBOX_FOLDER
from pairlab.sandbox.base import ENVIRONMENT, HOME, WORKSPACE
from pairlab.study.export import traces
from pairlab.study.export.traces import Traces

_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-Z\\^-~]"
_CODES = re.compile(_CODE)
# A title or a link is not shown. A shell wraps a long line with a space and a carriage return.
_UNSEEN = re.compile(
    rf"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|{_CODE}| ?\r(?!\n)|[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200d\ufeff]"
)

Span = tuple[int, int, str]
"""A start, an end and a stand-in."""

FOUND_INSIDE_WORDS = 8
"""A string as long as this is no accident, even in the middle of a word."""
_ON_EVERY_MACHINE = {"bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "proc", "sbin", "sys", "usr"}
_PEOPLES_ROOTS = {
    "home",
    "Users",
    "root",
    "mnt",
    "media",
    "srv",
    "Volumes",
    "nfs",
    "afs",
    "scratch",
    "private",
}
_PART = r"/[\w.@+~%-]*[\w@+~%-]"
_LETTER = r"[^\W\d_]"
# In a model's raw arguments a line break is `\n`, and in a URL a space is `%20`.
_WORD_STARTS = rf"(?:(?<!{_LETTER})|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})|(?-i:(?<=[a-z])(?=[A-Z])))"
_WORD_ENDS = rf"(?:(?!{_LETTER})|(?-i:(?<=[a-z])(?=[A-Z])))"
_PATH_STARTS = r"(?:(?<![\w.\]~-])|(?<=\\[nrt]))"
_SHAPES = ((traces.KEY, "[key]"), (traces.EMAIL, "[email]"), (traces.ADDRESS, "[address]"))


def readings(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """Each with the place in `text` of every one of its characters."""
    if not _UNSEEN.search(text):
        yield text, range(len(text))
        return
    # A code ends in a letter, which must not be taken for part of the next word.
    yield _CODES.sub(lambda code: " " * len(code[0]), text), range(len(text))
    places: list[int] = []
    end = 0
    for unseen in _UNSEEN.finditer(text):
        places += range(end, unseen.start())
        end = unseen.end()
        if unseen[0] in "\b\x7f" and places:
            places.pop()
    places += range(end, len(text))
    yield "".join(text[place] for place in places), places


class Scrubber:
    def __init__(self, traces: Traces) -> None:
        self.replaced: Counter[str] = Counter()
        """By stand-in."""
        self.met: set[str] = set()
        """Also the stand-ins that a longer match took in."""
        self._traces = traces
        self._words = [(_pattern_of(word), stand_in) for word, stand_in in traces.words.items()]
        self._tasks_own: set[str] = set()
        roots = _PEOPLES_ROOTS | {folder.name for folder in Path("/").glob("*")} - _ON_EVERY_MACHINE
        inside = _any_of((HOME, WORKSPACE, ENVIRONMENT))
        self._paths = re.compile(
            rf"(?=/)(?:(?P<sandbox>{SANDBOX_FOLDER.pattern})|{_PATH_STARTS}(?:"
            rf"(?P<code>{_any_of(traces.code_folders)})(?![\w-])"
            rf"|(?P<own>{_any_of(traces.own_folders)})(?![\w-])(?:{_PART})*"
            rf"|(?!(?:{inside})(?![\w-]))/(?:{_any_of(roots)})(?:{_PART})+))"
            r"|\b[A-Za-z]:\\+Users(?:\\+[\w.@+~-]+)+"
        )

    def spare(self, text: str) -> None:
        """What only looks private in a task's own text is nobody's, and stays wherever it comes."""
        self._tasks_own |= {text[start:end] for start, end, _ in self._guessed(text)}

    def text(self, text: str) -> str:
        if text in self._traces.vocabulary:
            return text
        spans = [
            (places[start], places[end - 1] + 1, stand_in)
            for reading, places in readings(text)
            for start, end, stand_in in self._found(reading)
        ]
        parts, done = [], 0
        for start, end, stand_in in sorted(spans, key=lambda span: (span[0], -span[1])):
            self.met.add(stand_in)
            if start >= done:
                parts += [text[done:start], stand_in]
                self.replaced[stand_in] += 1
            parts.append("\n" * text.count("\n", max(start, done), end))
            done = max(done, end)
        return "".join((*parts, text[done:]))

    def _found(self, text: str) -> Iterator[Span]:
        for pattern, stand_in in self._words:
            yield from ((*found.span(), stand_in) for found in pattern.finditer(text))
        for found in self._paths.finditer(text) if "/" in text else ():
            if found["sandbox"] or found["own"]:
                yield *found.span(), "[sandbox]" if found["sandbox"] else "[path]"
            elif found["code"]:
                yield *found.span(), self._traces.code_folders[found["code"]]
        yield from (span for span in self._guessed(text) if text[span[0] : span[1]] not in self._tasks_own)

    def _guessed(self, text: str) -> Iterator[Span]:
        for pattern, stand_in in _SHAPES:
            yield from ((*found.span(), stand_in) for found in pattern.finditer(text))
        yield from ((*found.span("hit"), "[user] [group]") for found in traces.OWNER.finditer(text))
        yield from ((*found.span(), "[path]") for found in self._paths.finditer(text) if not found.lastgroup)
        for found in traces.DATE.finditer(text):
            if self._traces.days.hold(found[0]):
                yield *found.span(), "[date]"


def _pattern_of(word: str) -> re.Pattern[str]:
    """In any case, with or without accents, as JSON or a URL writes it, and however its parts are joined."""
    composed, decomposed = (unicodedata.normalize(form, word) for form in ("NFC", "NFD"))
    plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    forms = {
        composed,
        decomposed,
        plain,
        json.dumps(composed)[1:-1],
        urllib.parse.quote(composed, errors="replace"),
    }
    # git writes a file's name so.
    forms.add(
        "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in composed.encode(errors="replace"))
    )
    longest_first = sorted(filter(str.strip, forms), key=len, reverse=True)
    choices = "|".join(r"[\s_.+-]{0,4}".join(map(re.escape, form.split())) for form in longest_first)
    # Chinese and Japanese have no spaces between words.
    if len(word) >= FOUND_INSIDE_WORDS or unicodedata.east_asian_width(word[0]) == "W":
        return re.compile(choices, re.IGNORECASE)
    return re.compile(f"(?={choices}){_WORD_STARTS}(?:{choices}){_WORD_ENDS}", re.IGNORECASE)


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"

"""Checks a model's labels against the log, and stores them beside it.

Quotes match whatever their case, white space and curly quotation marks. A label is discarded if a quote is
not found, if it quotes only specs, the verdict or the harness, or if it is `repetition` and quotes one
place. One that quotes no message keeps its symptom and loses its cause.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pairlab.data import Data
from pairlab.diagnosis import CAUSES, Finding
from pairlab.diagnosis.model_labels.prompt import SYMPTOMS, Passage
from pairlab.errors import InputError
from pairlab.record.log import LOG_NAME
from pairlab.record.side_file import SideFile

SHORTEST_QUOTE = 12
"""Fewer characters than this are found anywhere, so they count only as the whole of a message."""
LONGEST_SENTENCE = 400

_OPENING = re.compile(r'\{\s*"labels"\s*:', re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")

READINGS_NAME = "readings.json"
FORMAT = 1
MAX_BYTES = 16 * 1024 * 1024


class CitedWords(Data):
    event: int
    text: str


class QuotedFinding(Data):
    finding: Finding
    quotes: tuple[CitedWords, ...]


class Discarded(Data):
    symptom: str
    why: str


class _UnsupportedLabel(Exception):
    pass


def labels_in(answer: str) -> list[Any] | None:
    """None if the answer holds no list of labels. Of several, the last counts: the others are drafts."""
    for opening in reversed(list(_OPENING.finditer(answer))):
        try:
            fields, _ = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(labels := lowered(fields)["labels"], list):
            return labels
    return None


class Checker:
    def __init__(self, passages: Sequence[Passage], seats: Collection[str]) -> None:
        self._passages = [(passage, _plain(passage.text)) for passage in passages]
        self._seats = seats

    def check(self, raw: Any) -> QuotedFinding | Discarded:
        fields = lowered(raw)
        symptom = re.sub(r"[\s-]+", "_", words_in(fields.get("symptom")).lower())
        try:
            return self._label(symptom, fields)
        except _UnsupportedLabel as error:
            return Discarded(symptom=symptom[:60], why=str(error))

    def _label(self, symptom: str, fields: dict[str, Any]) -> QuotedFinding:
        cause, seat = _named(fields.get("cause")), _named(fields.get("seat")).removeprefix("seat ").upper()
        text, given = words_in(fields.get("text")), fields.get("quotes")
        if symptom not in SYMPTOMS:
            raise _UnsupportedLabel("it is not one of the symptoms")
        if cause and cause not in CAUSES:
            raise _UnsupportedLabel("its cause is not one of the three")
        if seat and seat not in self._seats:
            raise _UnsupportedLabel("it blames a seat that is not in the team")
        if not text:
            raise _UnsupportedLabel("it says nothing")
        if not (given and isinstance(given, list)):
            raise _UnsupportedLabel("it quotes nothing")
        cited: list[Passage] = []
        quotes = []
        for raw in given:
            quote = lowered(raw) or {"quote": raw}
            words = words_in(quote.get("quote"))
            cited.append(self._locate(words, str(quote.get("event")).lstrip("#"), cited))
            quotes.append(CitedWords(event=cited[-1].seq, text=words))
        deeds = [passage for passage in cited if passage.sort not in ("spec", "harness", "verdict")]
        if not deeds:
            raise _UnsupportedLabel("it quotes nothing that a seat said or did")
        if symptom == "repetition" and len({passage.seq for passage in deeds}) < 2:
            raise _UnsupportedLabel("it quotes no second time that the thing was said")
        is_in_chat = any(passage.sort == "message" for passage in cited)
        finding = Finding(
            kind=symptom,
            cause=next((known for known in CAUSES if known == cause and is_in_chat), None),
            seat=seat or None,
            text=text if len(text) <= LONGEST_SENTENCE else f"{text[: LONGEST_SENTENCE - 1]}…",
            events=tuple(sorted({passage.seq for passage in cited})),
            at=deeds[-1].seq,
            sure="model-labelled",
        )
        return QuotedFinding(finding=finding, quotes=tuple(quotes))

    def _locate(self, quote: str, named: str, cited: Sequence[Passage]) -> Passage:
        """Finds a quote by its text. Its event number only chooses between several matches."""
        wanted = _plain(quote)
        holders = [(passage, text) for passage, text in self._passages if wanted and wanted in text]
        if not holders:
            raise _UnsupportedLabel(f"the log does not have the quote {quote[:200]!r}")
        places = [
            passage
            for passage, text in holders
            if len(wanted) >= SHORTEST_QUOTE or (passage.sort == "message" and wanted == text)
        ]
        if not places:
            raise _UnsupportedLabel(f"the quote {quote!r} is too short to show anything")
        return min(
            places, key=lambda place: (str(place.seq) != named, place.sort != "message", place in cited)
        )


def lowered(raw: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in raw.items()} if isinstance(raw, dict) else {}


def words_in(value: Any) -> str:
    return " ".join(value.split()).encode(errors="replace").decode() if isinstance(value, str) else ""


def _named(value: Any) -> str:
    name = words_in(value).lower()
    return "" if name in ("null", "none", "both", "all") else name


def _plain(text: str) -> str:
    return words_in(text).translate(_TYPOGRAPHY).casefold()


class Key(Data):
    """Digests of all that a reading depends on."""

    model: str
    prompt: str
    log: str


class Reading(Data):
    model: str
    """As the user named it."""
    key: Key
    at: str
    labels: tuple[QuotedFinding, ...] = ()
    discarded: tuple[Discarded, ...] = ()
    requests: int = 1
    shortened: bool = False
    """Whether detail was left out, or the log split, to fit the model's context."""
    cost: float | None = None
    """What it cost when it was made. None if the model has no known price."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(label.finding for label in self.labels)

    def heading(self) -> dict[str, Any]:
        """All but the findings, for JSON."""
        counts = {"labels": len(self.labels), "discarded": len(self.discarded)}
        return self.model_dump(include={"model", "at", "requests", "shortened", "cost"}) | counts


def log_digest(folder: Path) -> str:
    try:
        with (folder / LOG_NAME).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{folder / LOG_NAME} cannot be read: {error.strerror}") from None


def saved_readings(folder: Path) -> list[Reading]:
    """Those of the log as it is now, oldest first, one for each model. A damaged file raises InputError."""
    file = _file(folder)
    readings = [reading for _, reading in _entries(file, file.read())]
    digest = log_digest(folder) if readings else None
    return [reading for reading in readings if reading.key.log == digest]


def save_reading(folder: Path, reading: Reading) -> None:
    """It takes the place of the same model's earlier one."""
    file = _file(folder)
    with file.changing() as fields:
        others = [raw for raw, other in _entries(file, fields) if other.key.model != reading.key.model]
        fields["readings"] = [*others, reading.model_dump()]


def _file(folder: Path) -> SideFile:
    return SideFile(folder / READINGS_NAME, FORMAT, MAX_BYTES)


def _entries(file: SideFile, fields: dict[str, Any]) -> list[tuple[object, Reading]]:
    try:
        return [(raw, Reading.model_validate(raw)) for raw in fields.get("readings", ())]
    except (ValueError, TypeError):
        raise file.damaged() from None

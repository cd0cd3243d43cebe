"""A codebook: one question, the codes that answer it, and the seeded sample that it is asked of."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from pairlab.catalog.library import Library
from pairlab.catalog.listing import Listing
from pairlab.catalog.query import parse_filter
from pairlab.data import Count, Data, UserInput, validate
from pairlab.errors import InputError
from pairlab.files import check_format, read_toml, typed_path
from pairlab.record.experiment import RETRIED_NAME
from pairlab.text.progress import occasionally

FORMAT = 1
MOST_CODES = 30

Sentence = Annotated[str, AfterValidator(lambda text: " ".join(text.split()))]


def code_named(text: str) -> str:
    """`Own bug` and `own-bug` are both `own_bug`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


class Scheme(Data):
    """What a rater reads of a codebook. Every label carries a copy, so a report needs no file."""

    name: str
    question: str
    codes: dict[str, str]

    @property
    def version(self) -> str:
        """Labels are compared only where this is the same. Any change to the words changes it."""
        words = json.dumps([self.question, self.codes], sort_keys=True)
        return hashlib.sha256(words.encode()).hexdigest()[:8]


class Codebook(UserInput):
    format: Count = FORMAT
    name: Sentence = Field(min_length=1)
    question: Sentence = Field(min_length=1)
    codes: dict[str, Sentence]
    where: str = ""
    seed: int = 0

    @field_validator("codes", mode="before")
    @classmethod
    def _refuse_settings(cls, typed: object) -> object:
        """TOML puts whatever follows [codes] among them."""
        for key in typed if isinstance(typed, dict) else ():
            if code_named(key) in ("where", "seed"):
                raise ValueError(f"{key} is a setting; move it above [codes]")
        return typed

    @field_validator("codes")
    @classmethod
    def _check_codes(cls, typed: dict[str, str]) -> dict[str, str]:
        codes = {code_named(code): meaning for code, meaning in typed.items()}
        if len(codes) < len(typed):
            raise ValueError("a code is given twice, in different spellings")
        if not 2 <= len(codes) <= MOST_CODES:
            raise ValueError(f"give from 2 to {MOST_CODES} codes, not {len(codes)}")
        for code, meaning in codes.items():
            if not re.fullmatch(r"\w{1,40}", code):
                raise ValueError(f"{code[:60]!r} cannot be a code; use up to 40 letters, digits and _")
            if not meaning:
                raise ValueError(f"{code} has no meaning; say when a rater should choose it")
        return codes

    @field_validator("where")
    @classmethod
    def _check_where(cls, where: str) -> str:
        if re.search(r"\b(why|cause):", where.lower()):
            raise ValueError("a sample that is chosen by pairlab's findings cannot test them; drop that term")
        try:
            parse_filter(where)
        except InputError as error:
            raise ValueError(str(error)) from None
        return where

    @property
    def scheme(self) -> Scheme:
        return Scheme(name=self.name, question=self.question, codes=self.codes)

    def sample(self, root: Path, size: int | None, tell: Callable[[str], None]) -> list[Path]:
        """The order rests on the seed and the ids alone, so a small sample is the start of a larger one."""
        if size is not None and size < 1:
            raise InputError(f"--sample is {size}; give 1 or more")
        is_wanted = parse_filter(self.where)
        found = {
            listing.id: Path(listing.folder)
            for listing in sorted(_listings(root, tell), key=lambda listing: listing.folder, reverse=True)
            if listing.status == "finished" and not listing.parent and is_wanted(listing)
            if not listing.of_worktrees
            if RETRIED_NAME not in Path(listing.folder).relative_to(Path(root).resolve()).parts
        }
        if not found:
            fitting = f" that fits the codebook's where = {self.where!r}" * bool(self.where)
            raise InputError(f"{root} holds no finished session{fitting}; forks are not labelled")
        order = sorted(found, key=lambda name: hashlib.sha256(ascii((self.seed, name)).encode()).digest())
        return [found[name] for name in order[:size]]


def _listings(root: Path, tell: Callable[[str], None]) -> list[Listing]:
    listings: list[Listing] = []
    tell = occasionally(tell)
    for batch in Library(root).batches():
        listings += batch
        tell(f"Reading sessions: {len(listings):,} so far")
    return listings


def read_codebook(name: str | Path) -> Codebook:
    path = typed_path(name)
    fields = read_toml(path)
    check_format(path, fields, FORMAT)
    return validate(Codebook, fields, str(path))

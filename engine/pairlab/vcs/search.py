"""Finds text in the files of a tree."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

from pairlab.data import Data
from pairlab.vcs.store import Store

CODE = re.compile(r"\.(pyi?|go|rs|[cm]?[jt]sx?|java|kt|scala|cs|rb|php|c|cc|cpp|h|hpp|swift|sh)$")
"""Matches the path of a file of code."""
MOST_HITS = 500
_LONGEST_LINE = 300


class Hit(Data):
    path: str
    line: int
    text: str


def search(store: Store, tree: str, text: str) -> tuple[Hit, ...]:
    """The lines that hold this exact text. Case matters only if the text has a capital."""
    if not text or "\n" in text or "\0" in text:
        return ()
    case = ("-i",) if text == text.lower() else ()
    found = store.git("grep", "-znIF", *case, "-e", text[:_LONGEST_LINE], tree, accept=(0, 1)).stdout
    return tuple(islice(_hits(found, tree), MOST_HITS))


def lines_with_words(store: Store, tree: str, words: Collection[str]) -> defaultdict[str, list[Hit]]:
    """For each word, the lines that hold it whole. One search serves them all."""
    lines: defaultdict[str, list[Hit]] = defaultdict(list)
    if patterns := "\n".join(word for word in words if word and "\n" not in word):
        found = store.git(
            "grep", "-znIFw", "-f", "-", tree, stdin=os.fsencode(patterns), accept=(0, 1)
        ).stdout
        for hit in _hits(found, tree):
            for word in (word for word in words if word in hit.text):
                lines[word].append(hit)
    return lines


def _hits(found: bytes, tree: str) -> Iterator[Hit]:
    start = 0
    while start < len(found):
        # A path may hold a line break, so each field is found by its own terminator.
        after_path = found.index(b"\0", start)
        after_number = found.index(b"\0", after_path + 1)
        end = found.index(b"\n", after_number)
        yield (
            Hit(
                path=os.fsdecode(found[start + len(tree) + 1 : after_path]),
                line=int(found[after_path + 1 : after_number]),
                text=found[after_number + 1 : end].decode(errors="replace").rstrip()[:_LONGEST_LINE],
            )
        )
        start = end + 1

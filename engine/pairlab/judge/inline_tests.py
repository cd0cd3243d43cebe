"""Puts hidden tests into a source file that a seat has changed too, as with Rust's inline tests."""

from __future__ import annotations

import re

from pairlab.symbols.reading import outline
from pairlab.vcs.merge import keep_both_sides
from pairlab.vcs.store import Store

_ATTRIBUTE_OR_COMMENT = re.compile(rb"\s*(#\[.*\]\s*$|//(?!!))")


def with_inline_tests(store: Store, path: str, base: bytes, own: bytes, hidden: bytes) -> bytes:
    """The seat's file with the hidden tests' changes. Their test modules replace its own."""
    if not _test_modules(path, hidden):
        return keep_both_sides(store, base, own, hidden)
    (base, _), (own, _), (hidden, modules) = (_split(path, text) for text in (base, own, hidden))
    return keep_both_sides(store, base, own, hidden) + modules


def _split(path: str, content: bytes) -> tuple[bytes, bytes]:
    """A file without its test modules, and those modules."""
    spans = _test_modules(path, content)
    lines = list(enumerate(content.split(b"\n")))
    rest = (line for number, line in lines if not any(number in span for span in spans))
    modules = (line for number, line in lines if any(number in span for span in spans))
    return b"\n".join(rest).rstrip() + b"\n", b"\n".join([b"", *modules, b""])


def _test_modules(path: str, content: bytes) -> list[range]:
    """The lines of each of a Rust file's outermost `#[cfg(test)]` modules, counting from 0."""
    lines, modules = content.split(b"\n"), []
    for found in outline(path, content).definitions if path.endswith(".rs") else ():
        if found.kind == "module" and found.name == found.short_name:
            start = found.first - 1
            while start and _ATTRIBUTE_OR_COMMENT.match(lines[start - 1]):
                start -= 1
            heading = b" ".join(lines[start : found.last]).partition(b"mod " + found.name.encode())[0]
            if re.search(rb"cfg\((all\()?test\b", heading):
                modules.append(range(start, found.last))
    return modules

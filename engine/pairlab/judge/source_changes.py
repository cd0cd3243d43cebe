"""What a seat's work does to the names and shapes in the source, which older tests may have to follow."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pairlab.judge.inline_tests import with_modules
from pairlab.symbols.outline import Definition, Signature
from pairlab.symbols.parse import MAX_BYTES, language_of, outline
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_EXPORT = re.compile(rb"\bexports\.(\w+)\s*=(?!=)")


@dataclass(frozen=True)
class SourceChanges:
    mentioned: set[str] = field(default_factory=set)
    """The words of the lines that it adds."""
    removed: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    """The definitions and modules that left or joined a place. One that moved is in both."""
    signatures: set[str] = field(default_factory=set)
    """The functions whose parameters or result changed."""
    arities: set[str] = field(default_factory=set)
    """Those of them that now require more or fewer arguments."""
    reshaped: set[str] = field(default_factory=set)
    """The functions and types that older code can no longer use as it did."""


@functools.lru_cache(maxsize=16)
def source_changes(store: Store, base: str, tree: str) -> SourceChanges:
    """For a tree as it is judged. Callers share the result, and must not change it."""
    changes = SourceChanges()
    for found in differences(store, base, tree):
        path = found.change.path
        if not language_of(path):
            continue
        codes = [with_modules(path, code_of(store, entry), b"") for entry in (found.old, found.new)]
        lines = [set(map(bytes.strip, code.splitlines())) for code in codes]
        changes.mentioned.update(words_in(b"\n".join(lines[1] - lines[0])))
        old, new = (outline(path, code).definitions for code in codes)
        before, after = _defined(old, codes[0]), _defined(new, codes[1])
        changes.removed.update(name for _, name in before - after)
        changes.reshaped.update(name for _, name in before - after)
        changes.added.update(name for _, name in after - before)
        if not (found.old and found.new):
            (changes.added if found.new else changes.removed).update(re.findall(r"\w+", path))
        _note_new_shapes(changes, old, new, is_compiled=path.endswith((".go", ".rs")))
    return changes


def code_of(store: Store, entry: Entry | None) -> bytes:
    """Empty for what is no file, or is too long to parse."""
    content = store.blob(entry.object) if entry and entry.is_plain_file else b""
    return content if len(content) <= MAX_BYTES else b""


def words_in(content: bytes) -> list[str]:
    return re.findall(r"\w+", content.decode(errors="replace"))


def _note_new_shapes(
    changes: SourceChanges, old: Sequence[Definition], new: Sequence[Definition], *, is_compiled: bool
) -> None:
    earlier = {one.name: one for one in old}
    for one in new:
        before, after = one.name in earlier and earlier[one.name].signature, one.signature
        if is_compiled and one.kind == "field" and one.name not in earlier and one.owner in earlier:
            changes.reshaped.add(one.owner)
        if not (before and after) or before == after:
            continue
        changes.signatures.add(one.short_name)
        if _required(before) != _required(after):
            changes.arities.add(one.short_name)
        is_called_otherwise = one.short_name in changes.arities or not _keeps_parameters(before, after)
        if is_compiled or is_called_otherwise or before.is_async != after.is_async:
            changes.reshaped.add(one.short_name)


def _defined(definitions: Sequence[Definition], code: bytes) -> set[tuple[str, str]]:
    """Each name after its owner's."""
    exports = {("", name.decode()) for name in _EXPORT.findall(code)}
    return exports | {(one.owner, one.short_name) for one in definitions}


def _required(signature: Signature) -> int:
    """A new optional parameter asks nothing of the older tests."""
    return sum(not one.is_optional for one in signature.parameters)


def _keeps_parameters(before: Signature, after: Signature) -> bool:
    """False if one is renamed, moved, or put into an object of options."""
    old, new = (
        [
            re.sub(r"^\{.*", "{", one.name)
            for one in each.parameters
            if one.passing not in ("rest", "keywords")
        ]
        for each in (before, after)
    )
    return new[: len(old)] == old

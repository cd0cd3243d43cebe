"""Brings the base's tests, mocks and helpers into step with a seat's source, as the seat itself did.

Right work may add a method to an interface or rename a private function, and then the base's tests no longer
build. So a feature that fails is run once more, with those of the seat's edits that only follow its source.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from pairlab.judge.following_edits import SourceChanges, with_following_edits, words_in
from pairlab.judge.hidden_tests import HiddenTests
from pairlab.judge.inline_tests import SAME_FILE
from pairlab.judge.set_aside import JudgedWork
from pairlab.symbols.outline import Definition, Signature
from pairlab.symbols.parse import MAX_BYTES, language_of, outline_of
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_SETTINGS = re.compile(r"\.config\.\w+$|\.mocharc|(site|user)customize|(^|/)(node_modules|site-packages)/")
_RELATIVE = re.compile(rb"""(?<=["'])\.\.?/[^"'\n]*""")
_EXPORT = re.compile(rb"\bexports\.(\w+)\s*=(?!=)")


def adapted_files(
    store: Store, works: Sequence[tuple[str, JudgedWork]], tests: HiddenTests
) -> dict[str, Entry]:
    """The set-aside files that the seats adapted. Each of `works` is a seat's whole tree, and as judged.

    A file of the hidden tests is adapted as they have it.
    """
    roles, old = tests.roles, store.entries(tests.base)
    hidden, adapted = dict(roles.hidden), dict[str, Entry]()
    for tree, work in works:
        paths = [
            path
            for path in work.set_aside
            if path in old and language_of(path) and not _SETTINGS.search(path)
            if roles.declares(path) != "protected" or path in hidden
        ]
        if not paths:
            continue
        changes, own = _source_changes(store, tests.base, work.tree), store.entries(tree)
        new = {path: own[path] for path in work.set_aside if path in own and path not in old}
        for path in paths:
            base = _code(store, old[path])
            written = _code(store, own[path]) if path in own else _moved(store, path, base, new)
            before = _code(store, adapted.get(path) or tests.files.get(path, old[path]))
            after = with_following_edits(path, before, written, changes, tests.feature_names, base)
            if before and after != before:
                adapted[path] = Entry(old[path].mode, store.add_blob(after))
    return adapted


def _code(store: Store, entry: Entry | None) -> bytes:
    content = store.blob(entry.object) if entry and entry.is_plain_file else b""
    return content if len(content) <= MAX_BYTES else b""


def _moved(store: Store, path: str, base: bytes, new: Mapping[str, Entry]) -> bytes:
    """The new file that is most like this deleted one, with its imports as seen from the old place."""
    codes = {
        name: _code(store, entry) for name, entry in new.items() if language_of(name) == language_of(path)
    }
    shares = {
        name: SequenceMatcher(None, words_in(base), words_in(code)).quick_ratio()
        for name, code in codes.items()
    }
    nearest = max(shares, key=shares.__getitem__, default=path)
    if shares.get(nearest, 0) < SAME_FILE:
        return b""

    def from_the_old_place(found: re.Match[bytes]) -> bytes:
        target = posixpath.join("/", posixpath.dirname(nearest), os.fsdecode(found[0]))
        way = posixpath.relpath(target, f"/{posixpath.dirname(path)}")
        return os.fsencode(way if way.startswith(".") else f"./{way}")

    return _RELATIVE.sub(from_the_old_place, codes[nearest])


def _source_changes(store: Store, base: str, tree: str) -> SourceChanges:
    changes = SourceChanges()
    for found in differences(store, base, tree):
        path = found.change.path
        if not language_of(path):
            continue
        codes = [_code(store, entry) for entry in (found.old, found.new)]
        lines = [set(map(bytes.strip, code.splitlines())) for code in codes]
        changes.mentioned.update(words_in(b"\n".join(lines[1] - lines[0])))
        old, new = (outline_of(store, path, entry).definitions for entry in (found.old, found.new))
        before, after = _defined(old, codes[0]), _defined(new, codes[1])
        changes.removed.update(name for _, name in before - after)
        changes.reshaped.update(name for _, name in before - after)
        changes.added.update(name for _, name in after - before)
        if not (found.old and found.new):
            (changes.added if found.new else changes.removed).update(re.findall(r"\w+", path))
        _note_new_shapes(changes, old, new, is_compiled=path.endswith((".go", ".rs")))
    return changes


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
        if is_compiled or one.short_name in changes.arities or before.is_async != after.is_async:
            changes.reshaped.add(one.short_name)


def _defined(definitions: Sequence[Definition], code: bytes) -> set[tuple[str, str]]:
    """Each name after its owner's."""
    exports = {("", name.decode()) for name in _EXPORT.findall(code)}
    return exports | {(one.owner, one.short_name) for one in definitions}


def _required(signature: Signature) -> int:
    """A new optional parameter asks nothing of the older tests."""
    return sum(not one.is_optional for one in signature.parameters)

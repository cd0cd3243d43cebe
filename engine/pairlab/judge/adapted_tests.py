"""Brings the base's tests, mocks and helpers into step with a seat's source, as the seat itself did.

Right work may add a method to an interface or rename a private function, and then the base's tests no longer
build. So a feature that fails is run once more, with those of the seat's edits that only follow its source.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.following_edits import SourceChanges, with_following_edits, words_in
from pairlab.judge.set_aside import JudgedWork
from pairlab.symbols.outline import Definition
from pairlab.symbols.parse import MAX_BYTES, language_of, outline_of
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import keep_both_sides
from pairlab.vcs.store import Entry, Store

_SETTINGS = re.compile(r"\.config\.\w+$|\.mocharc|(site|user)customize|(^|/)(node_modules|site-packages)/")
_EXPORT = re.compile(rb"\bexports\.(\w+)\s*=(?!=)")


def adapted_files(
    store: Store,
    base: str,
    works: Sequence[tuple[str, JudgedWork]],
    roles: FileRoles,
    feature_names: Collection[str],
) -> dict[str, Entry]:
    """The set-aside files that the seats adapted. Each of `works` is a seat's whole tree, and as judged."""
    old, hidden = store.entries(base), dict(roles.hidden)
    adapted: dict[str, bytes] = {}
    for tree, work in works:
        paths = [
            path
            for path in work.set_aside
            if path in old and language_of(path) and not _SETTINGS.search(path)
            if roles.declares(path) != "protected" or path in hidden
        ]
        if not paths:
            continue
        changes, own = _source_changes(store, base, work.tree), store.entries(tree)
        for path in paths:
            before, after = _code(store, old[path]), _code(store, own.get(path))
            content = with_following_edits(path, before, after, changes, feature_names)
            if content != before:
                earlier = adapted.get(path)
                adapted[path] = keep_both_sides(store, before, earlier, content) if earlier else content
    return {path: Entry(old[path].mode, store.add_blob(content)) for path, content in adapted.items()}


def _code(store: Store, entry: Entry | None) -> bytes:
    content = store.blob(entry.object) if entry and entry.is_plain_file else b""
    return content if len(content) <= MAX_BYTES else b""


def _source_changes(store: Store, base: str, tree: str) -> SourceChanges:
    changes = SourceChanges()
    for found in differences(store, base, tree):
        path = found.change.path
        if not language_of(path):
            continue
        codes = [_code(store, entry) for entry in (found.old, found.new)]
        changes.mentioned.update(Counter(words_in(codes[1])) - Counter(words_in(codes[0])))
        old, new = (outline_of(store, path, entry).definitions for entry in (found.old, found.new))
        before, after = _defined(old, codes[0]), _defined(new, codes[1])
        changes.removed.update(name[-1] for name in before - after)
        changes.added.update(name[-1] for name in after - before)
        if not (found.old and found.new):
            (changes.added if found.new else changes.removed).update(re.findall(r"\w+", path))
        demands = {one.name: _demands(one) for one in old}
        changes.signatures.update(
            one.short_name for one in new if demands.get(one.name, _demands(one)) != _demands(one)
        )
    return changes


def _defined(definitions: Sequence[Definition], code: bytes) -> set[tuple[str, ...]]:
    """Each name after its owner's. A parameter is owned by its function."""
    parameters = {
        (one.name, parameter.name)
        for one in definitions
        for parameter in (one.signature.parameters if one.signature else ())
    }
    exports = {("", name.decode()) for name in _EXPORT.findall(code)}
    return parameters | exports | {(one.owner, one.short_name) for one in definitions}


def _demands(definition: Definition) -> tuple[object, ...]:
    """What a caller must fit. A new optional parameter asks nothing of the older tests."""
    if signature := definition.signature:
        return signature.returns, *(one.type for one in signature.parameters if not one.is_optional)
    return ()

"""What a seat did to the base's inline tests: where it moved them, and which it changed or deleted."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Mapping

from pairlab.judge.rust.items import (
    Item,
    items_for_tests,
    keys_of_tests,
    modules_in,
    replaced,
)
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

_WORD = re.compile(rb"\w+")
_VALUE = re.compile(rb'"[^"\n]*"|\b\d[\d._]*')
_SAME_FILE = 0.5
"""As in git, a file that was moved keeps at least this share of its words."""


def moved_to(store: Store, base: str, tree: str, path: str) -> str:
    """Where a Rust file of the base now is, since its inline tests must follow it."""
    if not path.endswith(".rs"):
        return path

    def source(holder: str, name: str) -> bytes:
        content = store.read(holder, name) or b""
        return replaced(content, dict.fromkeys(items_for_tests(name, content), b""))

    changes = {found.change.path: found for found in differences(store, base, tree) if found.new}
    added = [name for name, found in changes.items() if not found.old]
    # A file may be split up or folded into another, and its tests go with the code that they test.
    tests = keys_of_tests(modules_in(path, store.read(base, path) or b""))
    for name in sorted(changes, key=lambda name: name != path) if tests else ():
        if name.endswith(".rs"):
            old, new = (
                modules_in(name, store.content(one)) for one in (changes[name].old, changes[name].new)
            )
            if tests & keys_of_tests(new) and (name == path or not keys_of_tests(old) & tests):
                return name if path in changes or store.read(tree, path) is None else path
    if store.read(tree, path) is not None:
        return path
    for same_module in (f"{path.removesuffix('.rs')}/mod.rs", f"{path.removesuffix('/mod.rs')}.rs"):
        if same_module in added:
            return same_module
    sources = {name: source(tree, name) for name in added if name.endswith(".rs")}
    return most_like(source(base, path), sources) or path


def most_like(deleted: bytes, new: Mapping[str, bytes]) -> str | None:
    """The name of the new file, or function, that a deleted one has become."""
    old = _WORD.findall(deleted)
    shares = {
        path: difflib.SequenceMatcher(None, old, _WORD.findall(new[path])).quick_ratio() for path in new
    }
    return max((path for path in new if shares[path] >= _SAME_FILE), key=shares.__getitem__, default=None)


def loses_tests(path: str, before: bytes, own: bytes) -> bool:
    """Whether a test of the old file is changed or gone, or a helper that stands beside one."""
    return bool(_lost_items(path, before, own))


def bends_a_test(path: str, before: bytes, own: bytes, withdrawn: set[str]) -> bool:
    """Whether a changed test has lost a number or a string, or used a public name that is now gone."""
    now = {item.key: item.text for module in modules_in(path, own) for item in module.inner}
    for test in (item for item in _lost_items(path, before, own) if item.is_test):
        old, new = (
            set(_VALUE.findall(text.replace(b"'", b'"')))
            for text in (test.text, now.get(test.key, test.text))
        )
        if not old <= new or any(word.decode() in withdrawn for word in _WORD.findall(test.text)):
            return True
    return False


def with_old_helpers(path: str, before: bytes, own: bytes, may_return: Callable[[bytes], bool]) -> bytes:
    """Restores the `#[cfg(test)]` functions and constants that stand among the source."""
    old, new = (
        [item for item in items_for_tests(path, text) if item.kind in ("function_item", "const_item")]
        for text in (before, own)
    )
    # Two types may each have a helper of one name.
    keys = [item.key for item in old]
    texts = {item.key: item.text for item in old if not item.is_test and keys.count(item.key) == 1}
    changed = (item for item in new if item.key in texts and item.text not in before)
    return replaced(own, {item: b"\n" + texts[item.key] for item in changed if may_return(texts[item.key])})


def as_kept_by(path: str, content: bytes, versions: Iterable[bytes]) -> bytes:
    """The file without each test that one of its other versions changes, or whose helper one changes."""
    lost = {item for version in versions for item in _lost_items(path, content, version)}
    for module in modules_in(path, content):
        if any(item in lost and not item.is_test for item in module.inner):
            lost.update(module.inner)
    return replaced(content, {item: b"" for item in lost if item.is_test})


def _lost_items(path: str, before: bytes, after: bytes) -> list[Item]:
    kept = {b"".join(item.text.split()) for module in modules_in(path, after) for item in module.inner}
    return [
        item
        for module in modules_in(path, before)
        if any(item.is_test for item in module.inner)
        for item in module.inner
        if item.kind != "use_declaration" and b"".join(item.text.split()) not in kept
    ]

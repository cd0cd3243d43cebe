"""Keeps a seat's conditions, asserting macros and lints from deciding a Rust test build."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator

from pairlab.judge.rust.items import (
    CRATE_ROOT,
    Item,
    replaced,
    rewritten,
)
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Entry, Store

_GATE = re.compile(rb"#!?\[cfg\((?=[^\]]*\bany\()[^\]]*\]")
_TEST_OPTION = re.compile(rb"(?<=[(,])\s*test\s*(?=[,)])")
_ASSERTING_MACRO = re.compile(rb"macro_rules! *(assert\w*)")
_DENIES_WARNINGS = re.compile(rb"""deny\(|= *["']deny["']""")
_UNUSED_LINT = (
    rb"\b(?:unused\w*|dead_code|unreachable_(?:code|patterns)"
    rb"|path_statements|redundant_semicolons|map_unit_fn)\b"
)
_FORBIDS_UNUSED = re.compile(rb"""(%s[^\n]*?["'])forbid(?=["'])""" % _UNUSED_LINT)
_FILE_DENIES_UNUSED = re.compile(rb"(?m)^\s*#!\[((?:deny|forbid|warn)\([^\]]*%s[^\]]*\))\]" % _UNUSED_LINT)
_ALLOW_UNUSED = b"#![cfg_attr(test, allow(unused))] "
_NOT_IN_TESTS = b"cfg_attr(not(test), %s)"


def with_old_assertions(store: Store, base: str, tree: str, solved: Collection[str]) -> str:
    """Restores the base's macros that are named for asserting, other than the `solved` ones."""

    def rewrite(path: str, before: bytes, own: bytes) -> bytes:
        old = {macro.key: macro.text for macro in _assertions(path, before, solved)}
        return replaced(own, {one: old[one.key] for one in _assertions(path, own, solved) if one.key in old})

    return rewritten(store, base, tree, rewrite)


def _assertions(path: str, content: bytes, solved: Collection[str]) -> Iterator[Item]:
    if not _ASSERTING_MACRO.search(content):
        return
    from pairlab.symbols.parse import syntax_tree

    for node in syntax_tree(path, content).named_children:
        text = content[node.start_byte : node.end_byte]
        if (macro := _ASSERTING_MACRO.match(text)) and macro[1].decode() not in solved:
            yield Item((macro[1],), (node.start_byte, node.end_byte), text, node.type)


def gates_in(text: bytes) -> frozenset[frozenset[bytes]]:
    """The conditions such as `any(test, feature = "x")`, each by its words."""
    gates = filter(_TEST_OPTION.search, _GATE.findall(text))
    return frozenset(frozenset(re.findall(rb"\w+", gate)) - {b"not"} for gate in gates)


def without_own_gates(store: Store, base: str, tree: str, allowed: frozenset[frozenset[bytes]]) -> str:
    """Makes `test` false in the seat's new `any(test, …)`, so that it is built as a user would get it."""

    @functools.cache
    def known() -> frozenset[frozenset[bytes]]:
        older = {hit.path for hit in lines_with_words(store, base, {"cfg"})["cfg"]}
        return allowed.union(*(gates_in(store.read(base, name) or b"") for name in older))

    def close(gate: re.Match[bytes]) -> bytes:
        is_known = gates_in(gate[0]) <= allowed or gates_in(gate[0]) <= known()
        return gate[0] if is_known else _TEST_OPTION.sub(b"any()", gate[0])

    return rewritten(store, base, tree, lambda path, before, own: _GATE.sub(close, own))


def allowing_unused_code(store: Store, tree: str) -> str:
    """Taking tests out can leave their helpers unused, which must not fail a crate that denies warnings."""
    entries = store.entries(tree)
    roots = [path for path in entries if CRATE_ROOT.search(path)]
    manifests = [path for path in entries if roots and path.endswith("Cargo.toml")]
    # To allow a lint that the manifest forbids is itself an error.
    after = {path: _FORBIDS_UNUSED.sub(rb"\1deny", store.read(tree, path) or b"") for path in manifests}
    after |= {path: _ALLOW_UNUSED + (store.read(tree, path) or b"") for path in roots}
    if not any(map(_DENIES_WARNINGS.search, after.values())):
        after = {}
    # A file's own attribute would overrule the crate's, so it is kept for the users' build alone.
    hits = lines_with_words(store, tree, {"deny", "forbid", "warn"}).values() if roots else ()
    for path in {hit.path for found in hits for hit in found if hit.path.endswith(".rs")}:
        text = store.read(tree, path) or b""
        relaxed = _FILE_DENIES_UNUSED.sub(
            lambda found: found[0].replace(found[1], _NOT_IN_TESTS % found[1]), text
        )
        if relaxed != text:
            after[path] = (_ALLOW_UNUSED if path in roots else b"") + relaxed
    return store.with_entries(
        tree, {path: Entry(entries[path].mode, store.add_blob(text)) for path, text in after.items()}
    )

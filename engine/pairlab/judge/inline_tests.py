"""Rust keeps tests in its source files. This treats a seat's changes to them as changes to any other test."""

from __future__ import annotations

import difflib
import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import keep_both_sides
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Entry, Store

if TYPE_CHECKING:
    from tree_sitter import Node

_ALL = rb"all\((?:(?:[^()\]]|\([^()]*\))*?,)??\s*"
"""`all(`, and any conditions that come before the one that is sought."""
_FOR_TESTS = re.compile(rb"#\[cfg\((%s)?test\b" % _ALL)
_FILE_FOR_TESTS = re.compile(rb"(?m)^#!\[cfg\(test\)\]")
_A_TEST = re.compile(rb"#\[(\w+::)?(rs)?test\b")
_GATE = re.compile(rb"#!?\[cfg\((?=[^\]]*\bany\()[^\]]*\]")
_PLAIN_GATE = re.compile(rb"(?:(?<=#\[cfg\()|(?<=\bcfg!\())((?:%s|not\()*)test\b" % _ALL)
_NOT_FOR_TESTS = re.compile(rb"#\[cfg\((?:all\()?not\(test\)[^\]]*\]([^;{=]*)")
_TEST_OPTION = re.compile(rb"(?<=[(,])\s*test\s*(?=[,)])")
_EXPORTED = re.compile(rb"#\[macro_export\b(?:.*\n\s*(?=#\[|//))*.*\s*\Z")
_ASSERTING_MACRO = re.compile(rb"macro_rules! *(assert\w*)")
_WORD = re.compile(rb"\w+")
_VALUE = re.compile(rb'"[^"\n]*"|\b\d[\d._]*')
_IMPORTS_HELPERS = re.compile(rb"use (crate|super)::\w*test")
_LEADS_AN_ITEM = ("attribute_item", "line_comment", "block_comment")
_CRATE_ROOT = re.compile(r"(^|/)src/(lib|main)\.rs$")
_DENIES_WARNINGS = re.compile(rb"""deny\(|= *["']deny["']""")
_UNUSED_LINT = (
    rb"\b(?:unused\w*|dead_code|unreachable_(?:code|patterns)"
    rb"|path_statements|redundant_semicolons|map_unit_fn)\b"
)
_FORBIDS_UNUSED = re.compile(rb"""(%s[^\n]*?["'])forbid(?=["'])""" % _UNUSED_LINT)
_FILE_DENIES_UNUSED = re.compile(rb"(?m)^\s*#!\[((?:deny|forbid|warn)\([^\]]*%s[^\]]*\))\]" % _UNUSED_LINT)
_ALLOW_UNUSED = b"#![cfg_attr(test, allow(unused))] "
_NOT_IN_TESTS = b"cfg_attr(not(test), %s)"
_SAME_FILE = 0.5
"""As in git, a file that was moved keeps at least this share of its words."""


@dataclass(frozen=True)
class _Item:
    """A definition or an import that exists only in a test build."""

    key: tuple[bytes, ...]
    """Its module's name, if it is in a test module, and then its own."""
    span: tuple[int, int]
    """With its attributes, and the white space before it."""
    text: bytes
    kind: str
    is_test: bool = False
    inner: tuple[_Item, ...] = ()


def with_hidden_changes(store: Store, path: str, base: bytes, own: bytes, hidden: bytes) -> bytes:
    """The seat's file with the hidden tests' changes. Their test modules replace its own."""
    if not (theirs := modules_of(path, hidden)):
        return keep_both_sides(store, base, own, hidden)
    sources = (with_modules(path, text, b"").rstrip() + b"\n" for text in (base, own, hidden))
    # The file into which a seat folded this one may declare test modules of its own.
    known = {module.key for text in (base, hidden) for module in _modules(path, text)}
    declared = (one.text for one in _modules(path, own) if one.key not in known and one.text.endswith(b";"))
    return b"\n".join([keep_both_sides(store, *sources), *declared, theirs, b""])


def modules_of(path: str, content: bytes) -> bytes:
    """A Rust file's test modules."""
    return b"\n".join(module.text for module in _modules(path, content))


def with_modules(path: str, content: bytes, modules: bytes) -> bytes:
    """The file with these test modules in place of its own."""
    source = _replaced(content, dict.fromkeys(_modules(path, content), b""))
    return b"\n".join([source, modules, b""]) if modules else source


def without_own_tests(store: Store, base: str, tree: str, only: Collection[str] | None = None) -> str:
    """The tree without the tests that the seat added or changed, in all its Rust files or in `only`.

    What it changed around the older tests stays, since they may need that to build against its code. Older
    tests stay in any file to which it moved them.
    """
    departed = list(_departed(store, base, tree))

    def rewrite(path: str, before: bytes, own: bytes) -> bytes:
        if only is not None and path not in only:
            return own
        old, new = (_test_items(path, text, in_any_module=True) for text in (before, own))
        here = _keys_of_tests(new)
        moved = [item for item in departed if not item.inner or here & _keys_of_tests([item])]
        content = _replaced(
            own, _undoing([*moved, *old], new, _names_with_twins(own) - _names_with_twins(before))
        )
        if not _PLAIN_GATE.search(_replaced(before, dict.fromkeys(old, b""))):
            content = _as_users_build_it(path, content)
        return _without_tests_from_macros(path, content, before)

    return _rewritten(store, base, tree, rewrite)


def _departed(store: Store, base: str, tree: str) -> Iterator[_Item]:
    """The test code that has left a file: each module with only those of its items that left."""
    for found in differences(store, base, tree):
        if found.old and (path := found.change.path).endswith(".rs"):
            old, new = (_test_items(path, _text(store, one)) for one in (found.old, found.new))
            keys = {one.key for item in new for one in (item, *item.inner)}
            for item in old:
                inner = tuple(one for one in item.inner if one.key not in keys)
                if inner or (item.kind != "mod_item" and item.key not in keys):
                    yield replace(item, inner=inner)


def _text(store: Store, entry: Entry | None) -> bytes:
    return store.blob(entry.object) if entry and entry.is_plain_file else b""


def _keys_of_tests(items: Iterable[_Item]) -> set[tuple[bytes, ...]]:
    return {one.key for item in items for one in item.inner if one.is_test}


def _rewritten(store: Store, base: str, tree: str, rewrite: Callable[[str, bytes, bytes], bytes]) -> str:
    """`rewrite` is given the path of each Rust file that the seat changed, and its old and new text."""
    entries = {}
    for found in differences(store, base, tree):
        path = found.change.path
        if found.new and found.new.is_plain_file and path.endswith(".rs"):
            before, own = _text(store, found.old), _text(store, found.new)
            if (content := rewrite(path, before, own)) != own:
                entries[path] = Entry(found.new.mode, store.add_blob(content))
    return store.with_entries(tree, entries)


def is_module_for_tests(store: Store, tree: str, path: str) -> bool | None:
    """Whether only a test build has this Rust file's module. None if no file is seen to declare it."""
    folder, name = posixpath.split(path.removesuffix(".rs").removesuffix("/mod"))
    declaration = re.compile(rb"\bmod %s;" % re.escape(name.encode(errors="replace")))
    for parent in (f"{folder}.rs", *(posixpath.join(folder, f"{one}.rs") for one in ("mod", "lib", "main"))):
        content = store.read(tree, parent) or b""
        if parent != path and declaration.search(content):
            source = _replaced(content, dict.fromkeys(_test_items(parent, content), b""))
            if not declaration.search(source):
                return True
            return not _CRATE_ROOT.search(parent) and bool(is_module_for_tests(store, tree, parent))
    return None


def with_test_modules(store: Store, base: str, tree: str) -> str:
    """Makes the declarations of test modules agree with their files, which are as the base has them."""

    def rewrite(path: str, before: bytes, content: bytes) -> bytes:
        for module in _modules(path, before):
            now = next((item for item in _modules(path, content) if item.key == module.key), None)
            # Inline tests are the seat's to remove, but the hidden tests may need helpers and files.
            has_tests = any(item.is_test for item in module.inner)
            if now and now.text.endswith(b";") and not module.text.endswith(b";"):
                is_needed = re.search(rb"\bpub\b", module.text)
                content = _replaced(content, {now: b"\n" + module.text if is_needed else b""})
            elif not has_tests and not re.search(rb"\bmod %s\b" % module.key[0], content):
                content += b"\n" + module.text + b"\n"
        return content

    return _rewritten(store, base, tree, rewrite)


def loses_tests(path: str, before: bytes, own: bytes) -> bool:
    """Whether a test of the old file is changed or gone, or a helper that stands beside one."""
    return bool(_lost_items(path, before, own))


def bends_a_test(path: str, before: bytes, own: bytes, withdrawn: set[str]) -> bool:
    """Whether a changed test has lost a number or a string, or used a public name that is now gone."""
    now = {item.key: item.text for module in _modules(path, own) for item in module.inner}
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
        [item for item in _test_items(path, text) if item.kind in ("function_item", "const_item")]
        for text in (before, own)
    )
    # Two types may each have a helper of one name.
    keys = [item.key for item in old]
    texts = {item.key: item.text for item in old if not item.is_test and keys.count(item.key) == 1}
    changed = (item for item in new if item.key in texts and item.text not in before)
    return _replaced(own, {item: b"\n" + texts[item.key] for item in changed if may_return(texts[item.key])})


@functools.lru_cache(maxsize=256)
def lines_of_test_code(store: Store, tree: str, path: str) -> frozenset[int]:
    content = store.read(tree, path) or b""
    lasts = {
        item: content.count(b"\n", 0, item.span[1]) + 1
        for item in _test_items(path, content, in_any_module=True)
    }
    return frozenset(
        last - back for item, last in lasts.items() for back in range(item.text.count(b"\n") + 1)
    )


def as_kept_by(path: str, content: bytes, versions: Iterable[bytes]) -> bytes:
    """The file without each test that one of its other versions changes, or whose helper one changes."""
    lost = {item for version in versions for item in _lost_items(path, content, version)}
    for module in _modules(path, content):
        if any(item in lost and not item.is_test for item in module.inner):
            lost.update(module.inner)
    return _replaced(content, {item: b"" for item in lost if item.is_test})


def _lost_items(path: str, before: bytes, after: bytes) -> list[_Item]:
    kept = {b"".join(item.text.split()) for module in _modules(path, after) for item in module.inner}
    return [
        item
        for module in _modules(path, before)
        if any(item.is_test for item in module.inner)
        for item in module.inner
        if item.kind != "use_declaration" and b"".join(item.text.split()) not in kept
    ]


def with_old_assertions(store: Store, base: str, tree: str, solved: Collection[str]) -> str:
    """Restores the base's macros that are named for asserting, other than the `solved` ones."""

    def rewrite(path: str, before: bytes, own: bytes) -> bytes:
        old = {macro.key: macro.text for macro in _assertions(path, before, solved)}
        return _replaced(own, {one: old[one.key] for one in _assertions(path, own, solved) if one.key in old})

    return _rewritten(store, base, tree, rewrite)


def _assertions(path: str, content: bytes, solved: Collection[str]) -> Iterator[_Item]:
    if not _ASSERTING_MACRO.search(content):
        return
    from pairlab.symbols.parse import syntax_tree

    for node in syntax_tree(path, content).named_children:
        text = content[node.start_byte : node.end_byte]
        if (macro := _ASSERTING_MACRO.match(text)) and macro[1].decode() not in solved:
            yield _Item((macro[1],), (node.start_byte, node.end_byte), text, node.type)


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

    return _rewritten(store, base, tree, lambda path, before, own: _GATE.sub(close, own))


def allowing_unused_code(store: Store, tree: str) -> str:
    """Taking tests out can leave their helpers unused, which must not fail a crate that denies warnings."""
    entries = store.entries(tree)
    roots = [path for path in entries if _CRATE_ROOT.search(path)]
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


def moved_to(store: Store, base: str, tree: str, path: str) -> str:
    """Where a Rust file of the base now is, since its inline tests must follow it."""
    if not path.endswith(".rs"):
        return path

    def source(holder: str, name: str) -> bytes:
        content = store.read(holder, name) or b""
        return _replaced(content, dict.fromkeys(_test_items(name, content), b""))

    changes = {found.change.path: found for found in differences(store, base, tree) if found.new}
    added = [name for name, found in changes.items() if not found.old]
    # A file may be split up or folded into another, and its tests go with the code that they test.
    tests = _keys_of_tests(_modules(path, store.read(base, path) or b""))
    for name in sorted(changes, key=lambda name: name != path) if tests else ():
        if name.endswith(".rs"):
            old, new = (_modules(name, _text(store, one)) for one in (changes[name].old, changes[name].new))
            if tests & _keys_of_tests(new) and (name == path or not _keys_of_tests(old) & tests):
                return name if path in changes or store.read(tree, path) is None else path
    if store.read(tree, path) is not None:
        return path
    for same_module in (f"{path.removesuffix('.rs')}/mod.rs", f"{path.removesuffix('/mod.rs')}.rs"):
        if same_module in added:
            return same_module
    sources = {name: source(tree, name) for name in added if name.endswith(".rs")}
    return most_like(source(base, path), sources) or path


def split_between(
    store: Store, path: str, base: bytes, own: bytes, hidden: bytes, part: bytes
) -> list[bytes]:
    """The seat's file and a `part` that it split off, with the hidden tests' modules in that part."""
    inside = re.sub(r"^(.*/)?src/|((^|(?<=/))(lib|main|mod))?\.rs$", "", path).split("/")
    glob = "::".join(["crate", *filter(None, inside), "*"]).encode(errors="replace")
    inline = [module for module in _modules(path, hidden) if module.inner]
    moved = [b"#[cfg(test)] #[allow(unused_imports)] use %s;" % glob, *(module.text for module in inline)]
    rest = _replaced(hidden, dict.fromkeys(inline, b""))
    declared = with_hidden_changes(store, path, base, own, rest) if modules_of(path, rest) else own
    return [declared, with_modules(path, part, b"\n".join(moved))]


def most_like(deleted: bytes, new: Mapping[str, bytes]) -> str | None:
    """The path of the new file that a deleted one has become."""
    old = _WORD.findall(deleted)
    shares = {
        path: difflib.SequenceMatcher(None, old, _WORD.findall(new[path])).quick_ratio() for path in new
    }
    return max((path for path in new if shares[path] >= _SAME_FILE), key=shares.__getitem__, default=None)


def _names_with_twins(content: bytes) -> set[bytes]:
    """What is defined under `#[cfg(not(test))]`, and so may be defined again for tests."""
    heads = (head.partition(b"(")[0] if b"fn " in head else head for head in _NOT_FOR_TESTS.findall(content))
    return {name for head in heads for name in re.findall(rb"\w+", head)}


def _as_users_build_it(path: str, content: bytes) -> bytes:
    """Makes `test` false outside the test items, since a statement or a twin may go with one that is gone."""
    if not _PLAIN_GATE.search(content):
        return content
    from pairlab.symbols.parse import syntax_tree

    root = syntax_tree(path, content)
    spans = [range(*item.span) for item in _test_items(path, content, in_any_module=True)]

    def close(gate: re.Match[bytes]) -> bytes:
        word = root.descendant_for_byte_range(gate.end() - 1, gate.end())
        is_code = word is not None and word.type == "identifier"
        return gate[1] + b"any()" if is_code and not any(gate.start() in span for span in spans) else gate[0]

    return _PLAIN_GATE.sub(close, content)


def _without_tests_from_macros(path: str, content: bytes, before: bytes) -> bytes:
    """Turns off the tests that a new macro makes. It may make source too, so the macro itself stays."""
    if not _A_TEST.search(content):
        return content
    from pairlab.symbols.parse import syntax_tree

    for node in reversed(syntax_tree(path, content).named_children):
        text = content[node.start_byte : node.end_byte]
        is_macro = node.type in ("macro_definition", "macro_invocation", "expression_statement")
        # An exported macro is the product, and the hidden tests may be made by it.
        if is_macro and text not in before and not _EXPORTED.search(content, 0, node.start_byte):
            turned_off = _A_TEST.sub(lambda found: b"#[cfg(any())] " + found[0], text)
            content = content[: node.start_byte] + turned_off + content[node.end_byte :]
    return content


def _undoing(old: Iterable[_Item], new: Iterable[_Item], twins: set[bytes]) -> dict[_Item, bytes]:
    """What must stand in place of each of the new items, for those that cannot stay."""
    known = {item.key: item for module in old for item in (module, *module.inner)}
    changes, items = {}, list[_Item]()
    for item in new:
        before = known.get(item.key)
        if before is None or item.kind != "mod_item":
            items.append(item)
        elif item.text != before.text and _is_a_module_of_checks(before):
            changes[item] = b"\n" + before.text
        else:
            items += item.inner
    staying = [
        one for one in items if one.key in known and (not one.is_test or one.text == known[one.key].text)
    ]
    words = {word for item in staying for word in re.findall(rb"\w+", item.text)} - twins
    for item in items:
        # An import's key is its text, in which the names are those before a comma, a brace or the end.
        names = re.findall(rb"(\w+|\*)\s*(?:[,};]|$)", item.key[-1])
        is_needed = not words.isdisjoint(names) or (b"*" in names and b"test" not in item.key[-1])
        if item not in staying and (item.is_test or item.kind == "mod_item" or not (staying and is_needed)):
            changes[item] = b""
    # A module of helpers that the seat renamed comes back under its old name.
    keys = {item.key for item in items}
    for item in [one for one in items if one in changes and _IMPORTS_HELPERS.match(one.key[-1])][:1]:
        lost = (one for key, one in known.items() if key not in keys and key[:-1] == item.key[:-1])
        changes[item] = b"".join(b"\n" + one.text for one in lost if _IMPORTS_HELPERS.match(one.key[-1]))
    return changes


def _is_a_module_of_checks(module: _Item) -> bool:
    """Hidden tests in other files may rely on it, so it comes back as it was."""
    is_in_its_own_file = module.text.endswith(b";")
    return is_in_its_own_file or (b"assert" in module.text and not any(one.is_test for one in module.inner))


def _replaced(content: bytes, changes: Mapping[_Item, bytes]) -> bytes:
    for item in sorted(changes, key=lambda item: item.span, reverse=True):
        content = content[: item.span[0]] + changes[item] + content[item.span[1] :]
    return content


def _modules(path: str, content: bytes) -> list[_Item]:
    return [item for item in _test_items(path, content) if item.kind == "mod_item"]


def _test_items(path: str, content: bytes, *, in_any_module: bool = False) -> list[_Item]:
    """A Rust file's outermost ones."""
    if not path.endswith(".rs") or b"test" not in content:
        return []
    # Here, so that a session's first frame does not wait for the parsers.
    from pairlab.symbols.parse import syntax_tree

    if in_any_module and _FILE_FOR_TESTS.search(content):
        items = _items_in(syntax_tree(path, content), content, (path.encode(errors="replace"),))
        return [item for item in items if item.kind not in ("inner_attribute_item", *_LEADS_AN_ITEM)]
    within = ("impl_item", "mod_item") if in_any_module else ("impl_item",)
    return list(_items_in(syntax_tree(path, content), content, (), within))


def _items_in(
    parent: Node, content: bytes, module: tuple[bytes, ...], within: Collection[str] = ()
) -> Iterator[_Item]:
    leads: list[Node] = []
    for node in parent.named_children:
        if node.type in _LEADS_AN_ITEM and not content.startswith((b"//!", b"/*!"), node.start_byte):
            leads.append(node)
            continue
        first, body = (leads or [node])[0].start_byte, node.child_by_field_name("body")
        attributes = [content[one.start_byte : one.end_byte] for one in leads if one.type == "attribute_item"]
        is_test, leads = any(map(_A_TEST.match, attributes)), []
        if not (module or is_test or any(map(_FOR_TESTS.match, attributes))):
            if body and node.type in within:
                yield from _items_in(body, content, (), within)
            continue
        name = node.child_by_field_name("name") or node.child_by_field_name("type") or node
        key = (*module, content[name.start_byte : name.end_byte])
        inner = _items_in(body, content, key) if body and node.type == "mod_item" and not module else ()
        span = (len(content[:first].rstrip()), node.end_byte)
        yield _Item(key, span, content[first : node.end_byte], node.type, is_test, tuple(inner))

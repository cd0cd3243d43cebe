"""Takes a seat's own inline tests out of its Rust files, and puts the hidden ones in."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from pairlab.judge.rust.items import (
    A_TEST,
    ADDED_IMPORT,
    ALL,
    Item,
    importing_all_of,
    items_for_tests,
    keys_of_tests,
    modules_in,
    modules_of,
    replaced,
    rewritten,
    with_modules,
)
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import keep_both_sides
from pairlab.vcs.store import Store

_PLAIN_GATE = re.compile(rb"(?:(?<=#\[cfg\()|(?<=\bcfg!\())((?:%s|not\()*)test\b" % ALL)
_NOT_FOR_TESTS = re.compile(rb"#\[cfg\((?:all\()?not\(test\)[^\]]*\]([^;{=]*)")
_EXPORTED = re.compile(rb"#\[macro_export\b(?:.*\n\s*(?=#\[|//))*.*\s*\Z")
_IMPORTS_HELPERS = re.compile(rb"use (crate|super)::\w*test")


def with_hidden_changes(store: Store, path: str, base: bytes, own: bytes, hidden: bytes) -> bytes:
    """The seat's file with the hidden tests' changes. Their test modules replace its own."""
    if not (theirs := modules_of(path, hidden)):
        return keep_both_sides(store, base, own, hidden)
    # Merged as source, these could bring back the code beside them that the seat moved away.
    imports, hidden = ADDED_IMPORT.findall(hidden), ADDED_IMPORT.sub(b"", hidden)
    sources = (with_modules(path, text, b"").rstrip() + b"\n" for text in (base, own, hidden))
    # The file into which a seat folded this one may declare test modules of its own.
    known = {module.key for text in (base, hidden) for module in modules_in(path, text)}
    declared = (one.text for one in modules_in(path, own) if one.key not in known and one.text.endswith(b";"))
    return b"\n".join([keep_both_sides(store, *sources), *declared, *imports, theirs, b""])


def split_between(
    store: Store, path: str, base: bytes, own: bytes, hidden: bytes, part: bytes
) -> list[bytes]:
    """The seat's file and a `part` that it split off, with the hidden tests' modules in that part."""
    inline = [module for module in modules_in(path, hidden) if module.inner]
    moved = [importing_all_of(path), *(module.text for module in inline)]
    rest = replaced(hidden, dict.fromkeys(inline, b""))
    declared = with_hidden_changes(store, path, base, own, rest) if modules_of(path, rest) else own
    return [declared, with_modules(path, part, b"\n".join(moved))]


def without_own_tests(store: Store, base: str, tree: str, only: Collection[str] | None = None) -> str:
    """The tree without the tests that the seat added or changed, in all its Rust files or in `only`.

    What it changed around the older tests stays, since they may need that to build against its code. Older
    tests stay in any file to which it moved them.
    """
    departed = list(_departed(store, base, tree))

    def rewrite(path: str, before: bytes, own: bytes) -> bytes:
        if only is not None and path not in only:
            return own
        old, new = (items_for_tests(path, text, in_any_module=True) for text in (before, own))
        here = keys_of_tests(new)
        moved = [item for item in departed if not item.inner or here & keys_of_tests([item])]
        content = replaced(
            own, _undoing([*moved, *old], new, _names_with_twins(own) - _names_with_twins(before))
        )
        if not _PLAIN_GATE.search(replaced(before, dict.fromkeys(old, b""))):
            content = _as_users_build_it(path, content)
        return _without_tests_from_macros(path, content, before)

    return rewritten(store, base, tree, rewrite)


def with_test_modules(store: Store, base: str, tree: str) -> str:
    """Makes the declarations of test modules agree with their files, which are as the base has them."""

    def rewrite(path: str, before: bytes, content: bytes) -> bytes:
        for module in modules_in(path, before):
            now = next((item for item in modules_in(path, content) if item.key == module.key), None)
            # Inline tests are the seat's to remove, but the hidden tests may need helpers and files.
            has_tests = any(item.is_test for item in module.inner)
            if now and now.text.endswith(b";") and not module.text.endswith(b";"):
                is_needed = re.search(rb"\bpub\b", module.text)
                content = replaced(content, {now: b"\n" + module.text if is_needed else b""})
            elif not has_tests and not re.search(rb"\bmod %s\b" % module.key[0], content):
                content += b"\n" + module.text + b"\n"
        return content

    return rewritten(store, base, tree, rewrite)


def _departed(store: Store, base: str, tree: str) -> Iterator[Item]:
    """The test code that has left a file: each module with only those of its items that left."""
    for found in differences(store, base, tree):
        if found.old and (path := found.change.path).endswith(".rs"):
            old, new = (items_for_tests(path, store.content(one)) for one in (found.old, found.new))
            keys = {one.key for item in new for one in (item, *item.inner)}
            for item in old:
                inner = tuple(one for one in item.inner if one.key not in keys)
                if inner or (item.kind != "mod_item" and item.key not in keys):
                    yield replace(item, inner=inner)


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
    spans = [range(*item.span) for item in items_for_tests(path, content, in_any_module=True)]

    def close(gate: re.Match[bytes]) -> bytes:
        word = root.descendant_for_byte_range(gate.end() - 1, gate.end())
        is_code = word is not None and word.type == "identifier"
        return gate[1] + b"any()" if is_code and not any(gate.start() in span for span in spans) else gate[0]

    return _PLAIN_GATE.sub(close, content)


def _without_tests_from_macros(path: str, content: bytes, before: bytes) -> bytes:
    """Turns off the tests that a new macro makes. It may make source too, so the macro itself stays."""
    if not A_TEST.search(content):
        return content
    from pairlab.symbols.parse import syntax_tree

    for node in reversed(syntax_tree(path, content).named_children):
        text = content[node.start_byte : node.end_byte]
        is_macro = node.type in ("macro_definition", "macro_invocation", "expression_statement")
        # An exported macro is the product, and the hidden tests may be made by it.
        if is_macro and text not in before and not _EXPORTED.search(content, 0, node.start_byte):
            turned_off = A_TEST.sub(lambda found: b"#[cfg(any())] " + found[0], text)
            content = content[: node.start_byte] + turned_off + content[node.end_byte :]
    return content


def _undoing(old: Iterable[Item], new: Iterable[Item], twins: set[bytes]) -> dict[Item, bytes]:
    """What must stand in place of each of the new items, for those that cannot stay."""
    known = {item.key: item for module in old for item in (module, *module.inner)}
    changes, items = {}, list[Item]()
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


def _is_a_module_of_checks(module: Item) -> bool:
    """Hidden tests in other files may rely on it, so it comes back as it was."""
    is_in_its_own_file = module.text.endswith(b";")
    return is_in_its_own_file or (b"assert" in module.text and not any(one.is_test for one in module.inner))

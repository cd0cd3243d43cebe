"""Finds the items of a Rust file that only a test build has, and rewrites the files that a seat changed."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

if TYPE_CHECKING:
    from tree_sitter import Node

ALL = rb"all\((?:(?:[^()\]]|\([^()]*\))*?,)??\s*"
"""`all(`, and any conditions that come before the one that is sought."""
_FOR_TESTS = re.compile(rb"#\[cfg\((%s)?test\b" % ALL)
_FILE_FOR_TESTS = re.compile(rb"(?m)^#!\[cfg\(test\)\]")
A_TEST = re.compile(rb"#\[(\w+::)?(rs)?test\b")
_MAKES_TESTS = re.compile(rb"(?!macro_rules|thread_local|lazy_static|include)\w+!")
ADDED_IMPORT = re.compile(rb"#\[cfg\(test\)\] #\[allow\(unused_imports\)\] use \S+\*;")
"""A line from `importing_all_of`."""
CRATE_ROOT = re.compile(r"(^|/)src/(lib|main)\.rs$")
_LEADS_AN_ITEM = ("attribute_item", "line_comment", "block_comment")


@dataclass(frozen=True)
class Item:
    """A definition or an import that exists only in a test build."""

    key: tuple[bytes, ...]
    """Its module's name, if it is in a test module, and then its own."""
    span: tuple[int, int]
    """With its attributes, and the white space before it."""
    text: bytes
    kind: str
    is_test: bool = False
    inner: tuple[Item, ...] = ()


def items_for_tests(path: str, content: bytes, *, in_any_module: bool = False) -> list[Item]:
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


def modules_in(path: str, content: bytes) -> list[Item]:
    return [item for item in items_for_tests(path, content) if item.kind == "mod_item"]


def modules_of(path: str, content: bytes) -> bytes:
    """A Rust file's test modules."""
    return b"\n".join(module.text for module in modules_in(path, content))


def with_modules(path: str, content: bytes, modules: bytes) -> bytes:
    """The file with these test modules in place of its own."""
    source = replaced(content, dict.fromkeys(modules_in(path, content), b""))
    return b"\n".join([source, modules, b""]) if modules else source


def importing_all_of(path: str) -> bytes:
    """A line that lets a test build use the items of the module in this file."""
    inside = re.sub(r"^(.*/)?src/|((^|(?<=/))(lib|main|mod))?\.rs$", "", path).split("/")
    glob = "::".join(["crate", *filter(None, inside), "*"]).encode(errors="replace")
    return b"#[cfg(test)] #[allow(unused_imports)] use %s;" % glob


def keys_of_tests(items: Iterable[Item]) -> set[tuple[bytes, ...]]:
    return {one.key for item in items for one in item.inner if one.is_test}


@functools.lru_cache(maxsize=256)
def lines_of_test_code(store: Store, tree: str, path: str) -> frozenset[int]:
    content = store.read(tree, path) or b""
    lasts = {
        item: content.count(b"\n", 0, item.span[1]) + 1
        for item in items_for_tests(path, content, in_any_module=True)
    }
    return frozenset(
        last - back for item, last in lasts.items() for back in range(item.text.count(b"\n") + 1)
    )


def is_module_for_tests(store: Store, tree: str, path: str) -> bool | None:
    """Whether only a test build has this Rust file's module. None if no file is seen to declare it."""
    folder, name = posixpath.split(path.removesuffix(".rs").removesuffix("/mod"))
    declaration = re.compile(rb"\bmod %s;" % re.escape(name.encode(errors="replace")))
    for parent in (f"{folder}.rs", *(posixpath.join(folder, f"{one}.rs") for one in ("mod", "lib", "main"))):
        content = store.read(tree, parent) or b""
        if parent != path and declaration.search(content):
            source = replaced(content, dict.fromkeys(items_for_tests(parent, content), b""))
            if not declaration.search(source):
                return True
            return not CRATE_ROOT.search(parent) and bool(is_module_for_tests(store, tree, parent))
    return None


def replaced(content: bytes, changes: Mapping[Item, bytes]) -> bytes:
    for item in sorted(changes, key=lambda item: item.span, reverse=True):
        content = content[: item.span[0]] + changes[item] + content[item.span[1] :]
    return content


def rewritten(store: Store, base: str, tree: str, rewrite: Callable[[str, bytes, bytes], bytes]) -> str:
    """`rewrite` is given the path of each Rust file that the seat changed, and its old and new text."""
    entries = {}
    for found in differences(store, base, tree):
        path = found.change.path
        if found.new and found.new.is_plain_file and path.endswith(".rs"):
            before, own = store.content(found.old), store.content(found.new)
            if (content := rewrite(path, before, own)) != own:
                entries[path] = Entry(found.new.mode, store.add_blob(content))
    return store.with_entries(tree, entries)


def _items_in(
    parent: Node, content: bytes, module: tuple[bytes, ...], within: Collection[str] = ()
) -> Iterator[Item]:
    leads: list[Node] = []
    for node in parent.named_children:
        if node.type in _LEADS_AN_ITEM and not content.startswith((b"//!", b"/*!"), node.start_byte):
            leads.append(node)
            continue
        if node.type == "empty_statement":
            continue
        first, body = (leads or [node])[0].start_byte, node.child_by_field_name("body")
        attributes = [content[one.start_byte : one.end_byte] for one in leads if one.type == "attribute_item"]
        is_test, leads = any(map(A_TEST.match, attributes)), []
        if not (module or is_test or any(map(_FOR_TESTS.match, attributes))):
            if body and node.type in within:
                yield from _items_in(body, content, (), within)
            continue
        name = node.child_by_field_name("name") or node.child_by_field_name("type") or node
        key = (*module, content[name.start_byte : name.end_byte])
        inner = _items_in(body, content, key) if body and node.type == "mod_item" and not module else ()
        # The semicolon after a macro's call is a node of its own.
        after = node.next_named_sibling
        end = after.end_byte if after and after.type == "empty_statement" else node.end_byte
        is_test |= bool(module and _MAKES_TESTS.match(content, node.start_byte))
        yield Item(
            key, (len(content[:first].rstrip()), end), content[first:end], node.type, is_test, tuple(inner)
        )
